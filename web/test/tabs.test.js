// The SDK's option `shared`, with a real browser's locks, channels and ways to stop a page.

import assert from "node:assert/strict";

import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { mintToken, tidegate, website } from "./support/servers.js";

const application = (server) => `<!doctype html><title>Tab</title><script type="module">
  import { Tidegate } from "${server.url}/sdk/tidegate.js";
  window.seen = [];
  window.client = new Tidegate({ url: "${server.url}", token: location.hash.slice(1), shared: true, timeoutMs: 3000 });
  window.subscription = client.subscribe("/count", ({ data }) => seen.push(data), { last: 100 });
</script>`;

browserTest("a user's tabs have one connection, and miss nothing when its holder closes, leaves or freezes", async (t) => {
  const site = await website(t);
  const server = await tidegate(t, { allowed_origins: [site.url] });
  site.files["/tab"] = application(server);
  const context = (await openPage(t, site.url, { alsoAsks: server.url })).context();
  const connectionOf = (tab) => tab.evaluate("window.subscription?.status.state === 'live' && client.status.session?.connection");
  const users = async () => (await server.api("GET", "/v1/admin/connections")).connections.map(({ user }) => user).sort();

  async function openTab(sub) {
    const tab = await context.newPage();
    await tab.goto(`${site.url}/tab#${mintToken({ sub, jti: crypto.randomUUID() })}`);
    await eventually(async () => assert.ok(await connectionOf(tab)));
    return tab;
  }

  const published = [];
  /** Publishes from the first tab, and waits until all have every message, on one connection. */
  async function check(...tabs) {
    published.push(published.length);
    await tabs[0].evaluate(`client.publish("/count", ${published.at(-1)})`);
    for (const tab of tabs) await becomes(() => tab.evaluate("window.seen"), published);
    await eventually(async () => assert.equal(new Set(await Promise.all(tabs.map(connectionOf))).size, 1));
  }

  const first = await openTab("alice");
  const second = await openTab("alice");
  await openTab("bob");
  await check(second, first);
  await becomes(users, ["alice", "bob"]);

  await first.close();
  await check(second);
  const third = await openTab("alice");
  await second.goto(site.url);
  await check(third);
  await second.goBack();
  await check(second, third);
  await becomes(users, ["alice", "bob"]);

  if (context.browser().browserType().name() !== "chromium") return; // the rest needs its debugging protocol
  for (const [stopped, running] of [[second, third], [third, second]]) { // the follower, and then the holder
    const session = await context.newCDPSession(stopped);
    await session.send("Debugger.enable");
    await Promise.all([new Promise((resolve) => session.once("Debugger.paused", resolve)), session.send("Debugger.pause")]);
    await check(running);
    await session.send("Debugger.resume");
    await check(running, stopped);
  }
  await becomes(users, ["alice", "bob"]);
});
