import assert from "node:assert/strict";

import { becomes, browserTest, openPage } from "./support/browser.js";
import { giveToken, heading } from "./support/console.js";
import { adminToken as admin, mintToken, open, proxy, tidegate } from "./support/servers.js";

const route = "**/v1/admin/nodes";

/** Returns the text of the cells in sight, row by row. */
function rows(page) {
  const read = (found) => found.map((row) => [...row.cells].filter((cell) => cell.checkVisibility()).map((cell) => cell.innerText));
  return page.getByRole("table", { name: "Nodes" }).locator("tbody tr").evaluateAll(read);
}

const figures = async (page) => (await rows(page)).map((cells) => cells.slice(1));
const totals = (page) => page.getByRole("figure").locator("strong").allTextContents();

browserTest("a single node is listed to an admin, stays current, and outlives a restart", async (t) => {
  const server = await tidegate(t, open);
  const page = await openPage(t, `${await proxy(t, server, "/tools/push/")}#/nodes`);
  await heading(page, "This page needs an admin token");
  const token = admin();
  await giveToken(page, token);
  await heading(page, "Single node");
  await becomes(() => figures(page), [["ready", "1", "0"]]);
  assert.match((await rows(page))[0][0], new RegExp(`:${server.port}\\n\\w+ · this node$`));

  const { seq } = await server.publish("/a", 1);
  await becomes(() => figures(page), [["ready", "1", String(seq)]]);
  assert.deepEqual(await totals(page), ["1 of 1", "1"]);
  assert.deepEqual(page.logged, []);
  assert.ok(!page.requested.some((address) => address.includes(token)));

  const [[before]] = await rows(page);
  await server.kill();
  await page.getByText("Offline. These are the figures of").waitFor();
  assert.equal((await rows(page))[0][0], before);
  await server.start();
  await page.getByText("Offline. These are the figures of").waitFor({ state: "hidden" });
  assert.notEqual((await rows(page))[0][0], before);
});

browserTest("a token that may not list the nodes is told why", async (t) => {
  const page = await openPage(t, `${(await tidegate(t)).url}/#/nodes`);
  for (const [token, title] of [
    ["not a token", "The token was refused"],
    [mintToken(), "Not allowed"],
    ["eyJhbGciOi…", "The token was refused"],
    [admin({ ttlMs: -3_600_000 }), "The token has expired"],
    [admin(), "Single node"],
  ]) {
    await giveToken(page, token);
    await heading(page, title);
  }
});

browserTest("a cluster fits a phone, its names stay text, and every other answer has its state", async (t) => {
  const page = await openPage(t, `${(await tidegate(t)).url}/#/nodes`, { viewport: { width: 360, height: 740 } });
  let reply; // while there is none, requests hang
  await page.route(route, (request) => reply && request.fulfill(reply));
  await heading(page, "This page needs an admin token");
  const titles = await page.evaluateHandle(() => {
    const seen = new Set();
    new MutationObserver(() => seen.add(document.querySelector(".state h2")?.textContent)).observe(document.querySelector("main"), { childList: true, subtree: true });
    return seen;
  });

  await giveToken(page, admin());
  await becomes(() => titles.evaluate((seen) => [...seen]), ["Loading", "The server is out of reach"]);
  reply = { body: "<h1>Sign in</h1>" };
  await heading(page, "The nodes cannot be listed");
  reply = { status: 502, body: "Bad Gateway" };
  await heading(page, "The server is out of reach");

  const nodes = [
    { node: "a", address: `${"long".repeat(20)}:8080`, state: "ready", connections: 1200, seq: 123_456_789_012, lag: 0, self: true },
    { node: "b", address: "<b>two</b>:8080", state: "joining", connections: 0, seq: 40, lag: 7, self: false },
    { node: "c", address: "three:8080", state: "unreachable", connections: 300, seq: 9, lag: 90, self: false },
  ];
  reply = { json: { cluster: "<i>east</i>", stream: { replicas: 3, behind: ["three:7422"] }, nodes } };
  await heading(page, "Cluster <i>east</i>");
  await page.getByText("3 replicas, these are down or catching up: three:7422").waitFor();
  assert.deepEqual(await figures(page), [["ready", "1,200", "123,456,789,012", "0"], ["joining", "0", "40", "7"], ["unreachable", "300", "9", "90"]]);
  assert.equal((await rows(page))[1][0], "<b>two</b>:8080\nb");
  assert.deepEqual(await totals(page), ["1 of 3", "1,200", "7"]);
  assert.ok(await page.locator(".nodes").evaluate((card) => card.scrollWidth <= card.clientWidth && card.offsetWidth <= innerWidth));

  const odd = { ...nodes[1], state: "diverged", level: 1, differs: ["subjects"], clock_ahead_ms: -90_000 };
  reply = { json: { cluster: "east", nodes: [{ ...nodes[0], level: 2 }, odd] } };
  await page.getByText(/Its data differs.* older Tidegate.* differ in subjects.* 90 s behind/).waitFor();

  reply = { json: { cluster: "east", nodes: nodes.slice(1, 2) } };
  await becomes(() => figures(page), [["joining", "0", "40", "7"]]);
});

browserTest("the polling ends with a denial, and when the page is left", async (t) => {
  const page = await openPage(t, `${(await tidegate(t)).url}/#/nodes`);
  await page.clock.install();
  await page.evaluate(() => {
    const real = fetch;
    window.polls = 0;
    window.fetch = (address, options) => (options.signal.aborted || window.polls++, real(address, options));
  });
  const pollsInAMinute = async () => {
    await page.evaluate(() => (window.polls = 0));
    await page.clock.fastForward(60_000);
    return page.evaluate(() => window.polls);
  };
  await giveToken(page, mintToken());
  await heading(page, "Not allowed");
  assert.equal(await pollsInAMinute(), 0);

  await giveToken(page, admin());
  await heading(page, "Single node");
  await becomes(async () => (await pollsInAMinute()) > 0, true);
  await page.getByRole("link", { name: "Explorer" }).click();
  await heading(page, "Nothing here yet");
  assert.equal(await pollsInAMinute(), 0);
});
