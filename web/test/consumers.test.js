import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

import { realClient } from "../../js-client/test/support/real.js";
import { becomes, browserTest, openPage } from "./support/browser.js";
import { fitsWidth, giveToken, heading, rows, table } from "./support/console.js";
import { adminToken, mintToken, proxy, tidegate } from "./support/servers.js";

const letters = (page) => page.getByRole("list", { name: "Dead letters" }).getByRole("listitem");
const withoutAge = async (page) => (await rows(page, "Consumers")).map((cells) => cells.toSpliced(4, 1));
const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

browserTest("dead letters are listed as published, paged, redriven, and purged only after a confirmation", async (t) => {
  const server = await tidegate(t);
  const name = "<b>bill & co?#";
  const path = `/v1/consumers/${encodeURIComponent(name)}`;
  await server.api("PUT", path, { subject: "/orders/*" });
  const { client } = realClient(t, server, { token: mintToken({ permissions: { publish: ["/**"], consume: [name] } }) });
  const exact = '{"data":9007199254740993,"1":"<img src=x>\\"}"}';
  const [first, second] = await client.publishBatch([
    { subject: "/orders/bytes", data: Uint8Array.of(255) },
    { subject: "/orders/exact", data: exact, raw: true },
    ...Array.from({ length: 50 }, (_, i) => ({ subject: "/orders/more", data: i })),
  ]);
  const worker = client.consume(name, (_, { reject }) => reject("<i>declined</i>"), { concurrency: 52 });
  await becomes(async () => (await server.api("GET", path)).dead_letters, 52);
  await worker.close();

  const page = await openPage(t, `${await proxy(t, server, "/tools/push/")}#/consumers`);
  await giveToken(page, adminToken());
  const counts = (pending, dead) => becomes(() => withoutAge(page), [[name, "/orders/*", pending, "0", "0", "0", "0", "0", dead, ""]]);
  await counts("0", "52");
  await table(page, "Consumers").getByText(name).click();
  await becomes(() => letters(page).count(), 50);
  assert.deepEqual((await letters(page).locator("pre").allTextContents()).slice(0, 3), ["Bytes in base64: /w==", exact, "0"]);
  assert.match(await letters(page).first().textContent(), /^\/orders\/bytesrejected<i>declined<\/i>.* 1 attempt /);
  await press(page, "Next");
  await becomes(() => letters(page).locator("pre").allTextContents(), ["48", "49"]);
  await press(page, "Previous");

  await press(page, `Redrive seq ${first.seq}`);
  await counts("1", "51");
  await press(page, "Purge all");
  await press(page.getByRole("dialog"), "Cancel");
  await press(page, `Purge seq ${second.seq}`);
  await press(page.getByRole("dialog"), "Purge");
  await counts("1", "50");
  await press(page, "Redrive all");
  await press(page.getByRole("dialog", { name: "Redrive 50 dead letters?" }), "Redrive");
  await heading(page, "No dead letters");
  await counts("51", "0");

  client.consume(name, (_, { reject }) => reject("again"), { concurrency: 52 });
  await counts("0", "51");
  await press(page, "Purge all");
  await press(page.getByRole("dialog"), "Purge");
  await page.getByText("Purged 51 dead letters.").waitFor();
  assert.deepEqual(page.logged, []);

  await server.api("DELETE", path);
  await heading(page, "No such consumer");
});

browserTest("pending messages are listed as published, with what each waits for, and leave when they are settled", async (t) => {
  const server = await tidegate(t);
  await server.api("PUT", "/v1/consumers/jobs", { subjects: ["/jobs/*", "/<b>mail"], ordered: true, backoff: { initial_ms: 3_600_000 } });
  const { client } = realClient(t, server, { token: mintToken({ permissions: { publish: ["/**"], consume: ["jobs"] } }) });
  const exact = '{"data":9007199254740993,"1":"<img src=x>"}';
  await client.publishBatch([
    { subject: "/jobs/fails", data: "fails" },
    { subject: "/jobs/fails", data: exact, raw: true },
    { subject: "/<b>mail", data: "slow" },
    { subject: "/jobs/later", data: "later", delay_ms: 3_600_000 },
    ...Array.from({ length: 48 }, (_, i) => ({ subject: `/jobs/${i}`, data: i })),
  ]);
  let release;
  const released = new Promise((resolve) => (release = resolve));
  client.consume("jobs", ({ data }) => (data === "fails" ? Promise.reject(new Error("<i>busy</i>")) : released));

  const page = await openPage(t, `${server.url}/#/consumers?name=jobs`, { viewport: { width: 360, height: 740 } });
  await giveToken(page, adminToken());
  await page.getByText("Delivers /<b>mail, /jobs/* to workers (1 connected)").waitFor();
  const figure = (title) => page.getByRole("figure", { name: title }).locator("strong").textContent();
  assert.equal(await figure("Delayed"), "1");
  assert.match(await figure("Oldest"), /^\d+ m?s$/);

  await press(page, "Pending");
  const items = page.getByRole("list", { name: "Pending messages" }).getByRole("listitem");
  const states = () => items.locator(".badge").allTextContents();
  await becomes(states, ["waiting", "blocked", "in flight", ...Array(47).fill("ready")]);
  assert.match(await items.first().textContent(), /^\/jobs\/failswaiting<i>busy<\/i>"fails"Seq 1 · 1 attempt · published .* · due /);
  assert.equal(await items.nth(1).locator("pre").textContent(), exact);
  assert.ok(await fitsWidth(page));
  await press(page, "Next");
  await becomes(states, ["ready", "delayed"]);
  await press(page, "Previous");
  release();
  await becomes(states, ["waiting", "blocked", "delayed"]);

  await press(page, "Dead letters");
  await heading(page, "No dead letters");
  assert.deepEqual([await items.count(), page.logged], [0, []]);
});

browserTest("a consumer that can get nothing is in trouble, and says why", async (t) => {
  const server = await tidegate(t, { subjects: [{ match: "/ticks/**", qos: "standard" }] });
  await server.api("PUT", "/v1/consumers/fine", { subject: "/a" });
  await server.api("PUT", "/v1/consumers/starved", { subjects: ["/ticks/a", "/ticks/second"] });
  const page = await openPage(t, `${server.url}/#/consumers`);
  await giveToken(page, adminToken());
  await page.getByLabel("Order").selectOption("Trouble first");
  const listed = async () => (await rows(page, "Consumers")).map((cells) => cells.slice(0, 5));
  const starved = ["starved", "/ticks/a, /ticks/second", "0", "0", "–"];
  await becomes(listed, [starved, ["fine", "/a", "0", "0", "–"]]);
  await page.getByLabel("Filter").fill("second");
  await becomes(listed, [starved]);
  await table(page, "Consumers").getByText("starved").click();
  await page.getByText(/^It gets nothing, since/).waitFor();
  await press(page, "Pending");
  await heading(page, "Nothing is pending");
});

browserTest("a webhook that a 410 has stopped says so, and can be resumed", async (t) => {
  let status = 410;
  const endpoint = createServer((_, response) => response.writeHead(status).end());
  await once(endpoint.listen(0, "127.0.0.1"), "listening");
  t.after(() => endpoint.close().closeAllConnections());
  const url = `http://127.0.0.1:${endpoint.address().port}/`;
  const server = await tidegate(t, { webhooks: { allowed_urls: [url] } });
  await server.api("PUT", "/v1/consumers/hook", { subject: "/a", webhook: { url } });
  await server.publish("/a", 1);

  const page = await openPage(t, `${server.url}/#/consumers?name=hook`);
  await giveToken(page, adminToken());
  await page.getByText(/Deliveries have stopped on every node.*410/).waitFor();
  status = 200;
  await page.getByRole("button", { name: "Resume" }).press("Enter");
  await becomes(async () => (await server.api("GET", "/v1/consumers/hook")).acked, 1);
});

browserTest("denied, empty and offline each have their state", async (t) => {
  const server = await tidegate(t);
  const page = await openPage(t, `${server.url}/#/consumers`);
  await heading(page, "This page needs an admin token");
  await giveToken(page, mintToken());
  await heading(page, "Not allowed");
  await giveToken(page, adminToken());
  await heading(page, "No consumers yet");
  await server.api("PUT", "/v1/consumers/billing", { subject: "/a" });
  await table(page, "Consumers").getByText("billing").waitFor();
  await server.kill();
  await page.getByText("Offline. These are the figures of").waitFor();
  await table(page, "Consumers").getByText("billing").click();
  await heading(page, "The server is out of reach");
});

browserTest("1,000 consumers can be filtered and ordered on a phone", async (t) => {
  const page = await openPage(t, `${(await tidegate(t)).url}/#/consumers`, { viewport: { width: 360, height: 740 } });
  const all = Array.from({ length: 1000 }, (_, i) => ({ name: `van-${i}`, subject: `/vans/${i}`, workers: 0, pending: i, delayed: 0, oldest_age_ms: i === 123 ? 7_200_000 : 1, in_flight: 0, acked: 0, cancelled: 0, dropped: 0, dead_letters: 0 }));
  all[700].breaker = { state: "half_open", last_error: "<b>503</b>" };
  await page.route(/\/v1\/consumers/, (route) => {
    const { pathname } = new URL(route.request().url());
    if (pathname.endsWith("/dead-letters")) return route.fulfill({ json: { dead_letters: [], next_page: null } });
    if (pathname.endsWith("/van-700")) return route.fulfill({ json: all[700] });
    return route.fulfill({ json: { consumers: all, next_page: null } });
  });
  await giveToken(page, adminToken());
  await page.getByText("1,000 consumers").waitFor();
  assert.ok((await rows(page, "Consumers")).length < 60);
  assert.ok(await fitsWidth(page));

  const top = async () => (await rows(page, "Consumers"))[0]?.[0];
  await page.getByLabel("Order").selectOption("Largest backlog");
  await becomes(top, "van-999");
  await page.getByLabel("Order").selectOption("Longest wait");
  await becomes(async () => (await rows(page, "Consumers"))[0].slice(0, 5), ["van-123", "/vans/123", "123", "0", "2 h"]);
  await page.getByLabel("Filter").fill("nothing");
  await heading(page, "No consumer matches");
  await page.getByLabel("Filter").fill("VAN-70");
  await page.getByText("11 of 1,000 consumers").waitFor();
  await page.getByLabel("Order").selectOption("Trouble first");
  await becomes(top, "van-700");
  await page.getByText("van-700").click();
  await page.getByText("This node's breaker is half open. Last error: <b>503</b>").waitFor();
  assert.ok(await fitsWidth(page));
});

browserTest("more than a page of consumers are paged and searched by the server, and show their template", async (t) => {
  const server = await tidegate(t, { consumer_templates: [{ name: "dev-{sub}", subject: "/fleet/{sub}/*", max_age: "7d" }] });
  const names = Array.from({ length: 1100 }, (_, i) => `dev-${i}`).sort();
  for (let i = 0; i < names.length; i += 50) await Promise.all(names.slice(i, i + 50).map((name) => server.api("PUT", `/v1/consumers/${name}`, {})));
  await server.publish("/fleet/99/drive", 1);
  await server.publish("/fleet/99/stop", 1, { supersedes: ["/fleet/99/drive"] });
  const page = await openPage(t, `${server.url}/#/consumers`);
  await giveToken(page, adminToken());
  const listed = async () => (await rows(page, "Consumers")).map(([name]) => name);
  await page.getByText("1,000 consumers on this page").waitFor();
  assert.deepEqual(page.requested.filter((address) => /page=[^&]/.test(address)), []);

  await press(page, "Next");
  await becomes(async () => (await listed())[0], names[1000]);
  await page.getByLabel("Filter").fill("dev-10");
  await page.getByText("111 consumers", { exact: true }).waitFor();
  await page.getByLabel("Filter").fill("99");
  await heading(page, "No consumer matches");
  await page.getByLabel("Filter").fill("dev-99");
  await becomes(listed, names.filter((name) => name.startsWith("dev-99")));

  await table(page, "Consumers").getByText("dev-99", { exact: true }).click();
  await page.getByText("by the template dev-{sub}").waitFor();
  assert.equal(await page.getByRole("figure", { name: "Cancelled" }).locator("strong").textContent(), "1");
  await page.getByLabel("Filter").fill("");
  await page.getByText("1,000 consumers on this page").waitFor();
});
