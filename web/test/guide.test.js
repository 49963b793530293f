// Runs the code of docs/guides/dashboard.md and the README's snippet as written, with only the server's port changed.

import assert from "node:assert/strict";
import { exec } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";

import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { mintToken, tidegate, website } from "./support/servers.js";

const guide = readFileSync(new URL("../../docs/guides/dashboard.md", import.meta.url), "utf8");

function codeFor(server) {
  const blocks = [...guide.replaceAll("http://127.0.0.1:8080", server.url).matchAll(/^```\w+\n(.*?)^```/gms)].map(([, code]) => code);
  assert.equal(blocks.length, 6, "each block of the guide has a name here");
  const [, html, fastest, alerts, curl, withToken] = blocks;
  return { html, fastest, alerts, curl, withToken };
}

browserTest("the guide's page shows the fleet, and misses no alert while it is away and another tab is open", async (t) => {
  const site = await website(t);
  const server = await tidegate(t, { allowed_origins: [site.url] }, "--demo");
  const { html, fastest, alerts, curl } = codeFor(server);
  site.files["/"] = html.replace("</script>", () => `${fastest}${alerts}</script>`);
  const page = await openPage(t, site.url, { alsoAsks: server.url });
  await eventually(async () => assert.match(await page.locator("#speeds").textContent(), /^(\/demo\/fleet\/van-\d\d\/position {2}[\d.]+ km\/h\n?){12}$/));
  await eventually(async () => assert.match(await page.title(), /^\d+ moving: [\d.]+, [\d.]+, [\d.]+ km\/h$/));
  await becomes(() => page.evaluate(() => localStorage.length), 1);

  const listed = () => page.getByRole("listitem").allTextContents();
  await promisify(exec)(curl, { env: { ...process.env, no_proxy: "127.0.0.1" } });
  await becomes(listed, ["Bridge closed"]);

  const other = await page.context().newPage();
  await other.goto(site.url);
  await becomes(() => other.evaluate(() => localStorage.length), 2);
  await page.goto("about:blank");
  for (const text of ["first", "second"]) await server.publish("/demo/alerts", { text });
  await becomes(() => other.getByRole("listitem").allTextContents(), ["first", "second"]);
  await page.goto(site.url);
  await becomes(listed, ["first", "second"]);
  assert.deepEqual(page.logged, []);
});

browserTest("the guide's token function opens a closed server", async (t) => {
  const site = await website(t);
  const server = await tidegate(t, { allowed_origins: [site.url] });
  const { html, withToken } = codeFor(server);
  site.files["/"] = html.replace(/const client = .*\n/, () => withToken);
  site.files["/token"] = mintToken();
  await server.publish("/demo/fleet/bike/position", { speed_kmh: 17 });

  const page = await openPage(t, site.url, { alsoAsks: server.url });
  await becomes(() => page.locator("#speeds").textContent(), "/demo/fleet/bike/position  17 km/h");
});

browserTest("the README's five lines run on the demo's page", async (t) => {
  const server = await tidegate(t, {}, "--demo");
  const [, code] = /^```js\n(.*?)^```/ms.exec(readFileSync(new URL("../../README.md", import.meta.url), "utf8"));
  const page = await openPage(t, server.url);
  await page.getByRole("link", { name: "Explorer" }).waitFor(); // or the server may stop while the console loads
  const printed = page.waitForEvent("console", (entry) => entry.text().startsWith("Map(12)"));
  await Promise.all([printed, page.evaluate(`(async () => { ${code.replaceAll("http://127.0.0.1:8080", server.url)} })()`)]);
  assert.deepEqual((await server.api("GET", "/v1/snapshot/demo/hello")).messages[0].data, { text: "hi" });
});
