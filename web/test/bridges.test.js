import assert from "node:assert/strict";

import { freePort } from "../../js-client/test/support/server.js";
import { becomes, browserTest, openPage } from "./support/browser.js";
import { fitsWidth, giveToken, heading } from "./support/console.js";
import { adminToken, mintToken, tidegate } from "./support/servers.js";

const records = (page) => page.getByRole("list", { name: "Skipped records" }).getByRole("listitem");

/** Plays the server's side of the page's socket. The function that it returns sends a message to a pattern's subscription. */
async function mockFrames(page) {
  const subscriptions = new Map();
  await page.routeWebSocket(/\/v1\/ws$/, (socket) => {
    const send = (frame) => socket.send(JSON.stringify(frame));
    socket.onMessage((text) => {
      const { op, id, subjects } = JSON.parse(text);
      if (op === "connect") send({ op: "connected", time: Date.now(), heartbeat_ms: 600_000, limits: {} });
      if (op !== "subscribe") return;
      send({ op: "subscribed", id });
      send({ op: "synced", id, full: true });
      subscriptions.set(subjects[0], (fields) => {
        send({ op: "message", id, type: "update", time: Date.now(), ...fields });
        send({ op: "round", id });
      });
    });
  });
  await page.reload();
  return async (pattern, fields) => {
    await becomes(() => subscriptions.has(pattern), true);
    subscriptions.get(pattern)(fields);
  };
}

browserTest("denied, empty and offline each have their state", async (t) => {
  const server = await tidegate(t);
  const page = await openPage(t, `${server.url}/#/bridges`);
  await heading(page, "This page needs an admin token");
  await giveToken(page, mintToken());
  await page.getByText("Only an admin token may list the bridges").waitFor();
  await giveToken(page, adminToken());
  await heading(page, "No bridge is reading");
  await server.kill();
  await heading(page, "The server is out of reach");
});

browserTest("states and skipped records are live, stay text, and fit a phone", async (t) => {
  const page = await openPage(t, `${(await tidegate(t)).url}/#/bridges`, { viewport: { width: 360, height: 740 } });
  const send = await mockFrames(page);
  await giveToken(page, adminToken());
  const report = (name, data, fields) =>
    send("/$bridges/*/state", { subject: `/$bridges/${name}/state`, ...fields, data: { type: "kafka", node: "n1", lag: -1, published: 1200, skipped: 2, ...data } });
  const card = page.getByRole("region", { name: "stocks" });

  await report("stocks", { state: "failing", error: `<b>refused</b> ${"long".repeat(40)}` });
  await card.getByText("<b>refused</b>").waitFor();
  assert.deepEqual(await card.locator(".badge, strong").allTextContents(), ["failing", "unknown", "1,200", "2"]);
  await heading(page, "No skipped records");

  const note = (pattern, data) => send(pattern, { subject: "/$bridges/stocks/skipped", data: { origin: "<i>topic</i>", reason: "too large", size: 9, ...data } });
  await note("/$bridges/*/skipped", { offset: 0, start_base64: btoa("<img src=x>") });
  await note("/$bridges/*/skipped", { start_base64: "/w==" });
  await becomes(() => records(page).locator("pre").allTextContents(), ["Bytes in base64: /w==", "<img src=x>"]);
  assert.match(await records(page).last().textContent(), /^<i>topic<\/i>stockstoo large.*offset 0 · 9 bytes$/);
  assert.ok(await fitsWidth(page));

  await page.getByLabel("Bridge", { exact: true }).selectOption("stocks");
  for (let offset = 1; offset <= 101; offset++) await note("/$bridges/stocks/skipped", { offset });
  await records(page).first().getByText("offset 101").waitFor();
  assert.equal(await records(page).count(), 100);

  await report("stocks", { state: "connected", lag: 7 });
  await becomes(() => card.locator(".badge, strong, .notice").allTextContents(), ["connected", "7", "1,200", "2", ""]);
  await report("stocks", { state: "connected" }, { expires_at: Date.now() + 100 });
  await heading(page, "No bridge is reading");
});

browserTest("a bridge whose broker is down shows as failing", async (t) => {
  const bridges = [{ name: "plant", type: "mqtt", servers: [`127.0.0.1:${await freePort()}`], read: ["plant/#"] }];
  const page = await openPage(t, `${(await tidegate(t, { bridges })).url}/#/bridges`);
  await giveToken(page, adminToken());
  const card = page.getByRole("region", { name: "plant" });
  await card.getByText("failing", { exact: true }).waitFor();
  await card.getByText(/refused/).waitFor();
  await heading(page, "No skipped records");
});
