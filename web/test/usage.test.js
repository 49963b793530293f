import assert from "node:assert/strict";

import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { fitsWidth, giveToken, heading } from "./support/console.js";
import { adminToken, mintToken, tidegate } from "./support/servers.js";

browserTest("the usage page lists callers and tenants for an admin, with their names as text", async (t) => {
  const server = await tidegate(t, { budgets: [{ match: "/t/{tenant}/**", max_bytes: "1MiB", max_subjects: 1 }] });
  const name = `<img src=x onerror="alert(1)">&${"w".repeat(80)}`;
  const publish = (...messages) =>
    fetch(`${server.url}/v1/publish`, { method: "POST", headers: { authorization: `Bearer ${mintToken({ sub: name })}` }, body: JSON.stringify(messages) });
  await publish({ subject: `/t/${name}/a`, data: "x".repeat(10_000) }, ...Array.from({ length: 50 }, (_, i) => ({ subject: `/t/${i}/a`, data: i })));
  await publish({ subject: `/t/${name}/b`, data: "one subject too many" });

  const page = await openPage(t, `${server.url}/#/usage`);
  const rows = (table) =>
    page.getByRole("table", { name: table }).locator("tbody tr").evaluateAll((found) => found.map((row) => [...row.querySelectorAll("bdi")].map((cell) => cell.textContent)));
  await heading(page, "This page needs an admin token");
  await giveToken(page, adminToken());

  await eventually(async () => {
    await publish({ subject: "/other", data: 1 });
    assert.ok((await rows("Heaviest callers")).some(([caller]) => caller === name));
  });
  await becomes(async () => (await rows("Tenants")).length, 50);
  const [[tenant, history, messages, subjects, , , refused]] = await rows("Tenants");
  assert.deepEqual([tenant, history, messages, subjects, refused], [name, "9.9 KiB", "1", "1", "1"]);
  assert.equal(await page.locator("main img").count(), 0);
  assert.ok(await fitsWidth(page));

  await page.getByRole("button", { name: "Next" }).click();
  await becomes(async () => (await rows("Tenants")).length, 1);
  await page.getByLabel("Find a tenant").fill(name);
  await becomes(async () => (await rows("Tenants")).map(([first]) => first), [name]);
  await page.setViewportSize({ width: 360, height: 700 });
  assert.ok(await fitsWidth(page));
  await page.getByLabel("Find a tenant").fill("nobody");
  await page.getByText("No tenant has exactly that name").waitFor();
});
