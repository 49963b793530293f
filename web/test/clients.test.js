// What a browser does by itself: the retries of EventSource, preflights, and the origins that a hostile page can take on.

import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { freePort } from "../../js-client/test/support/server.js";
import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { mintToken, open, restartAfter, tidegate, website } from "./support/servers.js";

/** Runs in a page, and collects the data, the syncs and the codes of errors. */
function follow(url) {
  const seen = (globalThis.seen = []);
  new EventSource(url).onmessage = (event) => {
    const frame = JSON.parse(event.data);
    if (["message", "synced", "error"].includes(frame.op)) seen.push(frame.data ?? frame.code ?? frame.op);
  };
}

const seenBy = (page) => page.evaluate(() => globalThis.seen);

browserTest("EventSource outlasts a node that is out of its cluster, and resumes", async (t) => {
  const site = await website(t);
  const server = await tidegate(t, { allowed_origins: [site.url] });
  const page = await openPage(t, site.url, { alsoAsks: server.url });
  await page.evaluate(follow, `${server.url}//v1/sse/a?_=1&snapshot=none&token=${mintToken()}`);
  await becomes(() => seenBy(page), ["synced"]);
  await server.kill();

  // At the same address, a node whose NATS is down. It never gets ready, so its start fails when it is stopped.
  const config = { ...server.config, cluster: { nats_urls: [`nats://127.0.0.1:${await freePort()}`] } };
  const outcast = await tidegate(t, {});
  await outcast.kill();
  await outcast.wipe();
  const starting = assert.rejects(Object.assign(outcast, { config, port: server.port, url: server.url }).start());
  await eventually(async () => assert.deepEqual((await seenBy(page)).slice(0, 3), ["synced", "unavailable", "unavailable"], outcast.output));
  await outcast.kill();
  await starting;

  await restartAfter(server, () => server.publish("/a", 1));
  await becomes(async () => (await seenBy(page)).filter((entry) => entry !== "unavailable"), ["synced", 1, "synced"]);
});

browserTest("a page of an allowed origin may send its tracing headers", async (t) => {
  const site = await website(t);
  const server = await tidegate(t, { allowed_origins: [site.url] });
  const page = await openPage(t, site.url, { alsoAsks: server.url });
  const headers = { authorization: `Bearer ${mintToken()}`, traceparent: "00-1-2-01", baggage: "a=1" };
  const publish = async ([url, headers]) => (await fetch(`${url}/v1/publish/a`, { method: "POST", headers, body: "1" })).status;
  assert.equal(await page.evaluate(publish, [server.url, headers]), 200);
});

/** Runs in a page without a token, and returns what it could read by each way in. */
async function tryWithoutToken(url) {
  const read = (source) => new Promise((resolve) => Object.assign(source, { onmessage: ({ data }) => resolve(data), onerror: () => resolve("") }));
  const text = (path, options) => fetch(url + path, options).then((answer) => answer.text(), () => "");
  const socket = new WebSocket(`${url.replace("http", "ws")}/v1/ws`);
  socket.onopen = () => socket.send(JSON.stringify({ op: "publish", ref: 1, subject: "/a", data: "hostile" }));
  return Promise.all([
    read(socket),
    read(new EventSource(`${url}/v1/sse/a`)),
    text("/v1/snapshot/a"),
    text("/v1/publish/a", { method: "POST", body: "hostile", mode: "no-cors", credentials: "include" }),
  ]);
}

browserTest("a hostile page gains nothing as a saved file or in a sandbox", async (t) => {
  const server = await tidegate(t, open);
  await server.publish("/a", "private");
  const wantNothing = async (frame) => {
    for (const answer of await frame.evaluate(tryWithoutToken, server.url)) assert.match(answer, /^$|"unauthorized"/);
  };

  const folder = await mkdtemp(join(tmpdir(), "tidegate-page-"));
  t.after(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "page.html"), "<!doctype html><title>Saved</title>");
  await wantNothing(await openPage(t, pathToFileURL(join(folder, "page.html")).href, { alsoAsks: server.url }));

  const site = await website(t);
  site.files["/"] += '<iframe sandbox="allow-scripts" src="/inner"></iframe>';
  site.files["/inner"] = "<!doctype html><title>Sandbox</title>";
  await wantNothing((await openPage(t, site.url, { alsoAsks: server.url })).frames()[1]);

  assert.match(server.output, /origin refused.*null/);
  assert.deepEqual((await server.api("GET", "/v1/history/a")).messages.map(({ data }) => data), ["private"]);
});
