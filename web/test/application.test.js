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
  assert.ok(!page.requested.some((address) => address.endsWith("/worker-session.js")));
  await page.evaluate(() => void globalThis.client.consume("jobs", ({ data }) => globalThis.seen.push(data)));
  await becomes(async () => (await server.api("GET", "/v1/consumers/jobs")).acked, 2);
  assert.deepEqual(await seen(), ["ready", 1, 2]);
});

browserTest("a page reads, updates and scrolls back from another origin, and its first ephemeral value may come during an outage", async (t) => {
  const { server, page, seen } = await openApplication(t, `${importSDK}
    client.subscribe("/m", () => {}, { onStatus: ({ state }) => seen.push(state) });`);
  await becomes(seen, ["catching_up", "live"]);
  const read = await page.evaluate(async () => {
    const { client } = globalThis;
    for (let i = 0; i < 3; i++) await client.update("/n", (n = 0) => n + 1);
    const older = await client.subscribe(["/n", "/m"], () => {}, { last: 1 }).older(5);
    return [older, (await client.snapshots("/n")).messages].map((messages) => messages.map(({ raw }) => raw));
  });
  assert.deepEqual(read, [["1", "2"], ["3"]]);

  await server.kill();
  await becomes(async () => (await seen()).at(-1), "waiting");
  await page.evaluate(() => globalThis.client.publish("/here", true, { ephemeral: true, qos: "standard" }).catch(() => {}));
  await server.start();
  await becomes(async () => (await server.api("GET", "/v1/snapshot/here")).messages.length, 1);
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

const storesItsCursor = `${importSDK}
  const handle = ({ data }) => { if (data === sessionStorage.failOn * 1) throw new Error("no"); seen.push(data); };
  globalThis.feed = client.subscribe("/n", handle, { cursorStore: localStorage, snapshot: "none" });`;

const reaches = (tab, state) => becomes(() => tab.evaluate(() => globalThis.feed?.status.state), state);
const hasSeen = (tab, numbers) => becomes(() => tab.evaluate(() => globalThis.seen), numbers);

async function openTab(beside, url, script = "") {
  const tab = await beside.context().newPage();
  await tab.addInitScript(script);
  await tab.goto(url);
  await reaches(tab, "live");
  return tab;
}

for (const [kind, script] of Object.entries({ "Web Locks": "", "no Web Locks, as over plain HTTP": "delete Navigator.prototype.locks" })) {
  browserTest(`tabs on one localStorage each get every message through reloads, with ${kind}`, async (t) => {
    const { site, server, page } = await openApplication(t, storesItsCursor);
    await page.goto("about:blank");
    const first = await openTab(page, site.url, script);
    const second = await openTab(page, site.url, script);
    await count(server, 1, 1);
    await Promise.all([hasSeen(first, [1]), hasSeen(second, [1])]);

    await first.goto("about:blank");
    await second.reload(); // which may take over the first one's place in the store
    await count(server, 2, 3);
    await hasSeen(second, [2, 3]);
    await first.goto(site.url);
    await hasSeen(first, [2, 3]);
  });
}

browserTest("two tabs that are closed and opened again each get what was missed", async (t) => {
  const { site, server, page } = await openApplication(t, storesItsCursor);
  await reaches(page, "live");
  await (await openTab(page, site.url)).close();
  await page.goto("about:blank");
  await count(server, 1, 2);
  await hasSeen(await openTab(page, site.url), [1, 2]);
  await hasSeen(await openTab(page, site.url), [1, 2]);
});

browserTest("a handler's failure shows in the browser's console, and a reload brings its message again", async (t) => {
  const { server, page } = await openApplication(t, storesItsCursor);
  await reaches(page, "live");
  await page.evaluate(() => sessionStorage.setItem("failOn", "2"));
  await count(server, 1, 3);
  await reaches(page, "closed");
  await hasSeen(page, [1]);
  await eventually(() => assert.match(page.logged.join(), /handler failed: no/));

  await page.evaluate(() => sessionStorage.removeItem("failOn"));
  await page.reload();
  await hasSeen(page, [2, 3]);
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
