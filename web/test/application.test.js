// An application's own page, on another origin, using the served SDK or the browser's EventSource.

import assert from "node:assert/strict";

import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { mintToken, restartAfter, tidegate, website } from "./support/servers.js";

const permissions = { subscribe: ["/**"], publish: ["/**"], consume: ["jobs"] };

/** Starts a closed server that allows a site, and opens that site's page with `script`, which sees `url` and `token`. */
async function openApplication(t, script, { allowed = true, files = {} } = {}) {
  const site = await website(t);
  const server = await tidegate(t, { allowed_origins: allowed ? [site.url] : [] });
  const preamble = `const url = ${JSON.stringify(server.url)}, token = ${JSON.stringify(mintToken({ permissions }))}; globalThis.seen = [];`;
  site.files["/"] += '<script type="module" src="/main.js"></script>';
  for (const [path, text] of Object.entries({ "/main.js": script, ...files })) site.files[path] = preamble + text;

  const page = await openPage(t, site.url, { alsoAsks: server.url });
  return { site, server, page, seen: () => page.evaluate(() => globalThis.seen) };
}

const importSDK = "const { Tidegate } = await import(`${url}/sdk/tidegate.js`); globalThis.client = new Tidegate({ url, token });";

async function count(server, from, to) {
  for (let n = from; n <= to; n++) await server.publish("/n", n);
}

browserTest("an open page gets each message once, in order, though the server is killed", async (t) => {
  const { server, page, seen } = await openApplication(t, `${importSDK}
    client.subscribe("/n", ({ data }) => seen.push(data), { last: 10 });`);
  await count(server, 1, 2);
  await becomes(seen, [1, 2]);

  await count(server, 3, 4);
  await server.kill();
  await page.evaluate(() => void (globalThis.sent = globalThis.client.publish("/from-page", "while down")));
  await restartAfter(server, () => count(server, 5, 7));
  await becomes(seen, [1, 2, 3, 4, 5, 6, 7]);
  await page.evaluate(() => globalThis.sent);
  assert.deepEqual((await server.api("GET", "/v1/history/from-page")).messages.map(({ data }) => data), ["while down"]);
});

browserTest("a page fetches the worker's code only when it consumes", async (t) => {
  const { server, page, seen } = await openApplication(t, `${importSDK} seen.push("ready");`);
  await server.api("PUT", "/v1/consumers/jobs", { subject: "/n" });
  await count(server, 1, 2);
  await becomes(seen, ["ready"]);
  assert.ok(!page.requested.some((address) => address.endsWith("/shift.js")));
  await page.evaluate(() => void globalThis.client.consume("jobs", ({ data }) => globalThis.seen.push(data)));
  await becomes(async () => (await server.api("GET", "/v1/consumers/jobs")).acked, 2);
  assert.deepEqual(await seen(), ["ready", 1, 2]);
});

browserTest("a page that is loaded again resumes from its stored cursor", async (t) => {
  const { site, server, page, seen } = await openApplication(t, `${importSDK}
    client.subscribe("/n", ({ type, data }) => seen.push([type, data]), { cursorStore: localStorage, onStatus: ({ state }) => seen.push(state) });`);
  await becomes(seen, ["catching_up", "live"]);
  await count(server, 1, 2);
  await becomes(seen, ["catching_up", "live", ["update", 1], ["update", 2]]);

  await page.goto("about:blank");
  await count(server, 3, 4);
  await page.goto(site.url);
  await becomes(seen, ["catching_up", ["recovered", 3], ["recovered", 4], "live"]);

  await page.reload();
  await becomes(seen, ["catching_up", ["snapshot", 4], "live"]);
});

const tryEveryWayIn = `
  const headers = { authorization: "Bearer " + token };
  const opens = (source) => new Promise((resolve, reject) => Object.assign(source, { onopen: resolve, onerror: reject }));
  const outcomes = await Promise.allSettled([
    import(url + "/sdk/tidegate.js"),
    fetch(url + "/v1/publish/n", { method: "POST", headers, body: "1" }),
    opens(new WebSocket(url.replace("http", "ws") + "/v1/ws")),
    opens(new EventSource(url + "/v1/sse/n?token=" + token)),
  ]);
  seen.push(...outcomes.map(({ status }) => status));`;

for (const allowed of [true, false]) {
  browserTest(`a page on another origin ${allowed ? "gets in by every way when it is allowed" : "is refused, and logged, when it is not"}`, async (t) => {
    const { site, server, seen } = await openApplication(t, tryEveryWayIn, { allowed });
    await becomes(seen, Array(4).fill(allowed ? "fulfilled" : "rejected"));
    assert.equal((await server.api("GET", "/v1/history/n")).messages.length, allowed ? 1 : 0);
    await eventually(() => assert.equal(server.output.includes(site.url), !allowed));
  });
}

browserTest("the SDK works in a Web Worker", async (t) => {
  const worker = `${importSDK}
    client.subscribe("/n", ({ data }) => postMessage(data), { last: 10 });
    await client.publish("/n", 1);`;
  const main = 'new Worker("/worker.js", { type: "module" }).onmessage = ({ data }) => seen.push(data);';
  const { server, seen } = await openApplication(t, main, { files: { "/worker.js": worker } });
  await becomes(seen, [1]);
  await server.kill();
  await restartAfter(server, () => count(server, 2, 3));
  await becomes(seen, [1, 2, 3]);
});

browserTest("the browser's own EventSource resumes by itself", async (t) => {
  const { server, seen } = await openApplication(t, `
    new EventSource(url + "/v1/sse/n?token=" + token).onmessage = (event) => {
      const frame = JSON.parse(event.data);
      if (frame.op === "message" || frame.op === "synced") seen.push(frame.data ?? frame.op);
    };`);
  await becomes(seen, ["synced"]);
  await count(server, 1, 2);
  await becomes(seen, ["synced", 1, 2]);

  await server.kill();
  await restartAfter(server, () => count(server, 3, 5));
  await becomes(seen, ["synced", 1, 2, 3, 4, 5, "synced"]);
});
