import assert from "node:assert/strict";

import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { connectionStatus, giveToken, heading, publish, values, watch } from "./support/console.js";
import { mintToken, open, restartAfter, tidegate } from "./support/servers.js";

browserTest("a closed server asks for a token, and shows only what it grants", async (t) => {
  const server = await tidegate(t);
  await server.publish("/plant/boiler", 70);
  const page = await openPage(t, server.url);
  await heading(page, "This server needs a token");

  await giveToken(page, "not a token");
  await heading(page, "The token was refused");
  await giveToken(page, mintToken({ ttlMs: -3_600_000 }));
  await heading(page, "The token has expired");

  const token = mintToken({ subscribe: ["/plant/**"], publish: [] });
  await giveToken(page, `Bearer ${token} `);
  await heading(page, "Not allowed");
  await watch(page, "/plant/**");
  await becomes(() => values(page), [["/plant/boiler", "70"]]);

  await publish(page, "/plant/boiler", "71");
  await eventually(async () => assert.match(await page.getByRole("alert").textContent(), /\/plant\/boiler/));
  assert.equal(await page.getByRole("dialog").getByLabel("Data").inputValue(), "71");

  await page.reload();
  await becomes(() => values(page), [["/plant/boiler", "70"]]);
  assert.deepEqual(page.logged, []);
  assert.ok(![page.url(), ...page.requested, JSON.stringify(await page.context().storageState())].some((text) => text.includes(token)));

  const otherTab = await page.context().newPage();
  await otherTab.goto(server.url);
  await heading(otherTab, "This server needs a token");

  await giveToken(page, "");
  await heading(page, "This server needs a token");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

browserTest("the explorer says when it is offline, and is current once the server is back", async (t) => {
  const server = await tidegate(t, open);
  await server.publish("/a", 1);
  await server.publish("/b", 1);
  const page = await openPage(t, server.url);
  await becomes(() => values(page), [["/a", "1"], ["/b", "1"]]);

  await server.kill();
  await page.getByText("These are the last values seen").waitFor();
  assert.equal(await connectionStatus(page), "Offline");
  assert.equal((await values(page)).length, 2);

  await restartAfter(server, () => Promise.all([server.delete("/a"), server.publish("/b", 2)]));
  await becomes(() => values(page), [["/b", "2"]]);
  assert.equal(await connectionStatus(page), "Live");
  assert.equal(await page.getByText("These are the last values seen").count(), 0);

  await server.kill();
  await watch(page, "/other/**");
  await heading(page, "The server is out of reach");
});
