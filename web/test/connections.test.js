import assert from "node:assert/strict";

import { becomes, browserTest, openPage } from "./support/browser.js";
import { fitsWidth, giveToken, heading } from "./support/console.js";
import { adminToken, mintToken, tidegate } from "./support/servers.js";

browserTest("the connections page finds a user, shows why they get nothing, and disconnects and revokes them", async (t) => {
  const server = await tidegate(t);
  const name = `<img src=x onerror="alert(1)"> a/b 100% ü\\u202eabc +&#${"w".repeat(80)}`;
  const token = mintToken({ sub: name.replace("\\u202e", "\u202e"), permissions: { subscribe: ["/news/<b>"] } });
  const get = (path) => fetch(server.url + path, { headers: { authorization: `Bearer ${token}` } });
  const [first, second] = [await get("/v1/sse/news/<b>"), await get("/v1/sse/news/<b>")];
  await get("/v1/snapshot/private/<i>");

  const page = await openPage(t, `${server.url}/#/connections`);
  const events = page.getByRole("list", { name: "Recent refusals and disconnections" });
  async function confirm(label) {
    await page.getByRole("button", { name: label, exact: true }).first().click();
    await page.getByRole("dialog").getByRole("button", { name: label }).click();
  }
  await heading(page, "This page needs an admin token");
  await giveToken(page, adminToken());
  await page.getByRole("link", { name }).first().click();
  await heading(page, name);
  await becomes(() => page.getByRole("list", { name: "Subscriptions" }).getByRole("listitem").allTextContents(), Array(2).fill("/news/<b>subscription 1Lag 0live"));
  await events.getByText('This token may not subscribe to "/private/<i>"').waitFor();
  assert.equal(await page.locator("main :is(img, b, i)").count(), 0);
  await page.setViewportSize({ width: 360, height: 700 });
  assert.ok(await fitsWidth(page));

  await confirm("Disconnect");
  assert.match(await second.text(), /an admin has closed/);
  await events.getByText("An admin has closed this connection").waitFor();
  await confirm("Revoke user");
  assert.match(await first.text(), /revoked/);
  await page.getByText("Revoked. Tokens that were issued by").waitFor();
  await page.getByText("Not connected.").waitFor();

  await page.getByLabel("User", { exact: true }).fill("..");
  await page.getByRole("button", { name: "Find" }).click();
  await heading(page, "..");
  await page.getByText("None. A token with a bad signature").waitFor();
});
