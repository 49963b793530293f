import { becomes, browserTest, openPage } from "./support/browser.js";
import { connectionStatus, giveToken, heading, values } from "./support/console.js";
import { adminToken, open, tidegate } from "./support/servers.js";

/** Restarts a server with other settings. */
async function restartWith(server, config) {
  server.config = config;
  await server.restart();
}

/** Puts `next` at the address of `server`, which it ends. */
async function replace(server, next) {
  await Promise.all([server.kill(), next.kill()]);
  await Object.assign(next, { port: server.port, url: server.url }).start();
}

for (const [name, config] of Object.entries({ "that wants a token": {}, "that allows other subjects": { auth: { anonymous: { subscribe: ["/other"] } } } })) {
  browserTest(`the demo goes on after a server ${name}, and says so in plain words meanwhile`, async (t) => {
    const [demo, plain] = await Promise.all([tidegate(t, {}, "--demo"), tidegate(t, config)]);
    const page = await openPage(t, demo.url);
    await page.getByRole("listitem").first().waitFor();
    await replace(demo, plain);
    await becomes(() => page.getByText("The server is not running the demo.").count(), 2);

    await replace(plain, demo);
    await demo.publish("/demo/fleet/van-01/event", { text: "back again" });
    await page.getByText("back again").waitFor();
    await becomes(() => connectionStatus(page), "Live");
  });
}

browserTest("every page that was refused goes on once the server accepts its token", async (t) => {
  const server = await tidegate(t);
  await server.publish("/a", 1);
  await server.api("PUT", "/v1/consumers/billing", { subject: "/a" });
  await restartWith(server, { auth: { secret: "another secret, of 32 bytes or more" } });
  const expected = { explorer: "1 subject", overview: "Traffic", consumers: "billing", bridges: "No bridge is reading", nodes: "Single node" };
  const pages = await Promise.all(
    Object.entries(expected).map(async ([name, text]) => {
      const page = await openPage(t, `${server.url}/#/${name}`);
      await giveToken(page, adminToken({ permissions: { admin: true, subscribe: ["/**"] } }));
      await page.getByRole("heading", { name: "The token was refused" }).first().waitFor();
      return { page, text };
    }),
  );

  await restartWith(server, {});
  for (const { page, text } of pages) {
    await page.getByText(text, { exact: true }).waitFor();
    await becomes(() => connectionStatus(page), "Live");
  }
});

browserTest("a pattern that was not allowed is watched once it is", async (t) => {
  const server = await tidegate(t, { auth: { anonymous: { subscribe: ["/other"] } } });
  await server.publish("/a", 1);
  const page = await openPage(t, server.url);
  await heading(page, "This server needs a token");
  await restartWith(server, open);
  await becomes(() => values(page), [["/a", "1"]]);
});
