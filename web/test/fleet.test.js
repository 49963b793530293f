import assert from "node:assert/strict";

import { stops } from "../console/fleet/city.js";
import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { connectionStatus, heading, values } from "./support/console.js";
import { open, proxy, tidegate } from "./support/servers.js";

const verdict = (page, lane) => page.locator(`section[aria-label=${lane}] .verdict strong`).textContent();
const places = (page) => page.locator(".map .van").evaluateAll((vans) => vans.map((van) => van.style.translate));
const snapshots = async (server, pattern) => (await server.api("GET", `/v1/snapshot/demo/fleet/${pattern}`)).messages;

/** Returns the listed events, oldest first. */
function feed(page) {
  const read = (items) => items.map((item) => ({ seq: Number(item.firstChild.textContent.slice(1)), replayed: item.textContent.includes("replayed") }));
  return page.getByRole("listitem").evaluateAll(read).then((events) => events.reverse());
}

async function openFleet(t, url, options) {
  const page = await openPage(t, url, options);
  await becomes(async () => (await places(page)).length, 12);
  // The events have a subscription of their own, for which a break counts only once it has begun.
  await page.getByRole("listitem").first().waitFor();
  return page;
}

async function report(server, text) {
  return (await server.publish("/demo/fleet/van-01/event", { text })).seq;
}

/** Checks that the page lists all of the history up to its last event, once each and in order. */
async function assertExact(page, server) {
  const listed = (await feed(page)).map(({ seq }) => seq);
  const { messages } = await server.api("GET", "/v1/history/demo/fleet/*/event");
  assert.deepEqual(listed, messages.map(({ seq }) => seq).filter((seq) => seq <= listed.at(-1)));
}

browserTest("after a cut, events are replayed and positions jump to their snapshot", async (t) => {
  const server = await tidegate(t, {}, "--demo");
  const before = await report(server, "before");
  const page = await openFleet(t, server.url);
  await eventually(async () => assert.match(await page.locator(".tile").first().textContent(), /^Updates[1-9]/));

  await page.getByRole("switch", { checked: true }).press("Space");
  await becomes(() => connectionStatus(page), "Cut");
  const [frozen, seen] = [await places(page), await feed(page)];
  const missed = [await report(server, "one"), await report(server, "two")];
  const cutAt = Date.now();
  await eventually(async () => assert.ok((await snapshots(server, "*/position")).every(({ time }) => time > cutAt)));
  assert.deepEqual([await places(page), await feed(page)], [frozen, seen]);

  await page.getByRole("switch", { checked: false }).press("Space");
  await becomes(() => verdict(page, "Positions"), "12 positions jumped to the snapshot");
  assert.ok((await page.locator(".jump").count()) > 0);
  await eventually(async () => assert.match(await verdict(page, "Events"), /none lost/));
  const replayed = (await feed(page)).filter((event) => event.replayed).map(({ seq }) => seq);
  assert.equal(await verdict(page, "Events"), `${replayed.length} events replayed, none lost`);
  assert.ok(missed.every((seq) => replayed.includes(seq)) && !replayed.includes(before));
  await assertExact(page, server);
  assert.deepEqual(page.logged, []);

  // The map has its stops where the vans halt. A van's event sorts just before its position.
  const [{ data: event }, { data: position }] = await eventually(async () => {
    const all = await snapshots(server, "**");
    const arrival = all.findIndex(({ data }) => data.event === "arrived");
    assert.ok(arrival >= 0);
    return all.slice(arrival);
  });
  assert.deepEqual(stops[event.stop], [position.x, position.y]);
});

browserTest("the demo outlives a killed server, and does not claim a replay from a wiped one", async (t) => {
  const server = await tidegate(t, {}, "--demo");
  const page = await openFleet(t, server.url);
  await report(server, "before");

  await server.kill();
  await becomes(() => connectionStatus(page), "Offline");
  await server.start();
  await report(server, "after the restart");
  await page.getByText("after the restart").waitFor();
  await eventually(async () => assert.match(await verdict(page, "Events"), /replayed, none lost/));
  await assertExact(page, server);

  await server.kill();
  await server.wipe();
  await server.start();
  await becomes(() => verdict(page, "Events"), "The gap could not be filled");
});

browserTest("a visitor stops the fleet, sees which van is missing, and lets it drive on", async (t) => {
  const server = await tidegate(t, {}, "--demo");
  await becomes(async () => (await server.api("GET", "/v1/consumers")).consumers.length, 13);
  const page = await openFleet(t, server.url);
  const moving = async () => (await snapshots(server, "*/position")).some(({ data }) => data.speed_kmh > 0);
  await page.getByRole("button", { name: "Stop the fleet" }).click();
  await page.getByText("Acknowledged by 12 of 13 consumers").waitFor();
  await page.getByText("Waiting for demo-van-13", { exact: true }).waitFor();
  await becomes(moving, false);
  const stop = await page.getByRole("link", { name: "See who has it" }).getAttribute("href");
  const { x, y } = (await snapshots(server, "van-01/position"))[0].data;

  await page.getByRole("button", { name: "Drive on" }).click();
  await becomes(moving, true);
  await page.goto(`${server.url}/${stop}`);
  await page.getByRole("row", { name: /demo-van-13 cancelled/ }).waitFor();
  assert.equal(await page.getByRole("row", { name: "demo-van-01" }).getByRole("cell").last().textContent(), JSON.stringify({ x, y }));
  assert.deepEqual(page.logged, []);
});

browserTest("a server without history is not said to replay", async (t) => {
  const page = await openFleet(t, (await tidegate(t, { delivery: "standard" }, "--demo")).url);
  await page.getByRole("switch", { checked: true }).click();
  await page.getByRole("switch", { checked: false }).click();
  await becomes(() => verdict(page, "Events"), "The gap could not be filled");
});

browserTest("a visitor's messages under the fleet stay text, and stop nothing", async (t) => {
  const server = await tidegate(t, {}, "--demo");
  const page = await openFleet(t, server.url);
  for (const data of [null, "text", { x: "1", y: {} }]) await server.publish("/demo/fleet/odd/position", data);
  await server.publish("/demo/fleet/<b>/event", null);
  await report(server, "<img src=x>");

  await page.getByText("<img src=x>").waitFor();
  assert.equal(await page.locator("main :is(img, b)").count(), 0);
  assert.equal((await places(page)).length, 12);
});

browserTest("it fits a phone, behind a proxy's prefix, with both verdicts side by side", async (t) => {
  const url = await proxy(t, await tidegate(t, {}, "--demo"), "/tools/push/");
  const page = await openFleet(t, url, { viewport: { width: 360, height: 740 }, hasTouch: true });
  const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  const [left, right] = await page.locator(".verdict").evaluateAll((all) => all.map((one) => one.getBoundingClientRect().toJSON()));
  assert.ok(left.top === right.top && left.right <= right.left);
  assert.equal(await overflow(), 0);

  await page.getByRole("link", { name: "Explorer" }).tap();
  await eventually(async () => assert.match((await values(page))[0][0], /^\/demo\/fleet\/van-01\//));
  await page.getByText("/demo/fleet/van-01/position").tap();
  await page.getByRole("button", { name: "speed_kmh" }).waitFor();
  assert.equal(await overflow(), 0);
  assert.deepEqual(page.requested.filter((address) => !address.startsWith(url)), []);
  assert.deepEqual(page.logged, []);
});

browserTest("without the demo, the console opens on the explorer", async (t) => {
  const page = await openPage(t, `${(await tidegate(t, open)).url}/#/fleet`);
  await heading(page, "Nothing here yet");
  assert.deepEqual(await page.getByRole("navigation").getByRole("link").allTextContents(), ["Explorer", "Deliveries", "Overview", "Connections", "Usage", "Consumers", "Bridges", "Nodes"]);
});
