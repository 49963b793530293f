import assert from "node:assert/strict";

import { realClient } from "../../js-client/test/support/real.js";
import { becomes, browserTest, openPage } from "./support/browser.js";
import { fitsWidth, giveToken, heading, publish } from "./support/console.js";
import { mintToken, open, tidegate } from "./support/servers.js";

/** Returns the consumer, state and reply of each row. */
const listed = (page) => page.locator("tbody tr").evaluateAll((rows) => rows.map(({ cells }) => [0, 1, 4].map((i) => cells[i].textContent)));
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const define = (server, names) => Promise.all(names.map((name) => server.api("PUT", `/v1/consumers/${encodeURIComponent(name)}`, { subject: "/fleet/**" })));

browserTest("a publish supersedes, and leads to its progress, which is live and outlasts a restart", async (t) => {
  const server = await tidegate(t, open);
  const names = ["<b>a", "b", "c"];
  await define(server, names);
  const drives = [await server.publish("/fleet/drive", 1), await server.publish("/fleet/7/drive", 1)];
  const page = await openPage(t, server.url, { viewport: { width: 360, height: 740 } });
  await press(page, "Publish");
  await page.getByLabel("Supersedes").fill("/fleet/drive \n\n/fleet/*/drive");
  await publish(page, "/fleet/stop", "true");
  await page.getByRole("link", { name: "See who has it" }).click();
  await page.getByText("Acknowledged by 0 of 3 consumers").waitFor();

  const { client } = realClient(t, server, { token: mintToken({ permissions: { consume: names } }) });
  const long = `<img src=x>${"x".repeat(900)}`;
  client.consume("<b>a", (_, { reply }) => reply(long));
  client.consume("b", (_, { reject }) => reject("<i>no brakes"));
  await becomes(() => listed(page), [["<b>a", "acked", `"${long}"`], ["b", "dead", "<i>no brakes"], ["c", "pending", ""]]);
  assert.equal(await page.getByRole("progressbar").getAttribute("aria-valuenow"), "1");
  assert.ok(await fitsWidth(page));
  await press(page, "Pending 1");
  await becomes(() => listed(page), [["c", "pending", ""]]);
  assert.deepEqual(page.logged, []);

  await server.kill();
  await page.getByText("Offline. These are the figures of").waitFor();
  await server.start();
  client.consume("c", () => {});
  await page.getByText("No consumer to list.").waitFor();

  for (const { seq, subject } of drives) {
    await page.getByLabel("Seq").fill(String(seq));
    await press(page, "Show");
    await heading(page, subject);
    await page.getByRole("button", { name: "Cancelled 3" }).waitFor();
  }
});

browserTest("a long report is paged, and each failure has its state", async (t) => {
  const server = await tidegate(t);
  await define(server, Array.from({ length: 101 }, (_, i) => `van-${100 + i}`));
  await server.publish("/fleet/stop", true);
  await server.publish("/nobody", true);
  const page = await openPage(t, `${server.url}/#/deliveries?seq=1`);
  await giveToken(page, mintToken({ publish: ["/other"] }));
  await page.getByText("Only a token that may publish to its subject").waitFor();
  await giveToken(page, mintToken());
  await becomes(async () => (await listed(page)).length, 100);
  await press(page, "Next");
  await becomes(() => listed(page), [["van-200", "pending", ""]]);
  await press(page, "Pending 101");
  await becomes(async () => (await listed(page)).length, 100);

  await page.route(/deliveries\/3\?/, (route) => route.fulfill({ status: 410, json: { error: { code: "report_gone", message: "it is gone" } } }));
  const texts = { 2: "No consumer takes this message", 3: "The report is no longer kept", 999: "No such message", "../consumers": "That is not a seq" };
  for (const [seq, text] of Object.entries(texts)) {
    await page.goto(`${server.url}/#/deliveries?seq=${seq}`);
    await page.getByText(text).waitFor();
  }
});
