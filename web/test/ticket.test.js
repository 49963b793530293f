// The browser's own EventSource, let in by a ticket and its cookie.

import assert from "node:assert/strict";

import { becomes, browserTest, openPage } from "./support/browser.js";
import { mintToken, proxy, restartAfter, tidegate, website } from "./support/servers.js";

/** Runs in a page, as the manual shows it, and collects what arrives under the subject's name. */
async function follow({ url, token, subject }) {
  const answer = await fetch(`${url}/v1/sse/ticket`, { method: "POST", headers: { authorization: `Bearer ${token}` }, credentials: "include" });
  const { ticket } = await answer.json();
  const seen = ((globalThis.seen ??= {})[subject] = []);
  new EventSource(`${url}/v1/sse/${subject}?ticket=${ticket}`, { withCredentials: true }).onmessage = (event) => {
    const frame = JSON.parse(event.data);
    if (frame.op === "message" || frame.op === "synced") seen.push(frame.data ?? frame.op);
  };
}

const tokenOf = (sub, claims) => mintToken({ sub, permissions: { subscribe: [`/${sub}`] }, ...claims });
const seenBy = (page) => () => page.evaluate(() => globalThis.seen);

for (const [where, host] of [["another origin", "127.0.0.1"], ["another site", "localhost"]]) {
  browserTest(`EventSource on ${where} resumes by a URL that lets nobody else in`, async (t) => {
    const origin = (await website(t)).url.replace("127.0.0.1", host);
    const server = await tidegate(t, { allowed_origins: [origin] });
    const page = await openPage(t, origin, { alsoAsks: server.url });
    const token = tokenOf("alice", { padding: "x".repeat(5000) }); // more than a cookie holds
    await page.evaluate(follow, { url: server.url, token, subject: "alice" });
    await becomes(seenBy(page), { alice: ["synced"] });

    await server.kill();
    await restartAfter(server, () => server.publish("/alice", 1));
    await becomes(seenBy(page), { alice: ["synced", 1, "synced"] });

    const logged = page.requested.find((address) => address.includes("ticket="));
    assert.ok(!logged.includes(token.split(".")[2]));
    assert.equal((await fetch(logged)).status, 401);
  });
}

browserTest("users who share a browser stay apart and add no cookies, under a proxy's prefix", async (t) => {
  const server = await tidegate(t, {});
  const url = (await proxy(t, server, "/push/")).slice(0, -1);
  const page = await openPage(t, `${url}/healthz`);
  const start = (subject) => page.evaluate(follow, { url, token: tokenOf(subject), subject });
  const cookies = () => page.context().cookies();

  await Promise.all([start("alice"), start("bob")]);
  const first = await cookies();
  await start("carol");
  assert.deepEqual(await cookies(), first);
  assert.deepEqual(new Set(first.map(({ path, httpOnly }) => `${path} ${httpOnly}`)), new Set(["/push/v1/sse true"]));
  await becomes(seenBy(page), { alice: ["synced"], bob: ["synced"], carol: ["synced"] });
});
