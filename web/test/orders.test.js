import assert from "node:assert/strict";

import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { fitsWidth, heading, rows, table } from "./support/console.js";
import { tidegate } from "./support/servers.js";

browserTest("100,000 orders are made when asked for, and are scrolled, filtered and sorted for a few bytes", async (t) => {
  const server = await tidegate(t, {}, "--demo");
  const snapshots = (query) => server.api("GET", `/v1/snapshot/demo-orders/*?${new URLSearchParams(query)}`);
  assert.deepEqual((await snapshots({})).messages, []);

  const page = await openPage(t, `${server.url}/#/orders`);
  await page.getByText("100,000 orders", { exact: true }).waitFor();
  await table(page, "Orders").press("End");
  await eventually(async () => assert.equal((await rows(page, "Orders")).at(-1)[0], String((await snapshots({ limit: 1 })).messages[0].data.number)));

  await page.getByLabel("Search").fill("OTTER la");
  await page.getByLabel("Status", { exact: true }).selectOption("delivered");
  await page.getByLabel("Lowest total").fill("100");
  await page.getByRole("button", { name: "Total" }).click();
  const where = JSON.stringify({ "customer.name": { $contains: "otter la" }, status: "delivered", total: { $gte: 100 } });
  await eventually(async () => {
    const { messages } = await snapshots({ where, order_by: "-total", limit: 10 });
    assert.deepEqual((await rows(page, "Orders")).slice(0, 10).map(([number]) => Number(number)), messages.map(({ data }) => data.number));
  });

  await eventually(async () => {
    const [received, whole] = await page.locator(".costs strong").allTextContents();
    assert.match(received, /KiB/);
    assert.ok(whole.endsWith("MiB") || parseFloat(whole) > 2 * parseFloat(received), `${received} of ${whole}`);
  });
  await page.setViewportSize({ width: 360, height: 740 });
  await becomes(() => fitsWidth(page), true);
  await page.setViewportSize({ width: 1280, height: 800 });

  await table(page, "Orders").press("Home");
  await page.keyboard.press("Enter");
  await heading(page, "Latest message");
  await page.getByText("100,000 subjects").waitFor();
  await table(page).press("End");
  await eventually(async () => assert.ok((await rows(page)).at(-1)[0] >= "/demo-orders/1100000"));
  await page.goBack();
  await becomes(() => page.getByLabel("Search").inputValue(), "OTTER la");
  assert.deepEqual(page.logged, []);
});
