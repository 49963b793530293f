import assert from "node:assert/strict";

import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { fitsWidth, giveToken, heading } from "./support/console.js";
import { adminToken, open, tidegate } from "./support/servers.js";

browserTest("the overview charts a node's figures for an admin, and outlives a restart", async (t) => {
  const server = await tidegate(t, open);
  const page = await openPage(t, `${server.url}/#/overview`);
  const tile = (label) => page.getByRole("figure", { name: label, exact: true });
  const value = (label) => tile(label).locator("strong").textContent();
  await heading(page, "This page needs an admin token");
  await giveToken(page, adminToken());

  await server.api("PUT", "/v1/consumers/c", { subject: "/a" });
  await server.publish("/a", 1);
  await becomes(() => value("Pending in consumers"), "1");
  await eventually(async () => {
    await server.publish("/b", 1);
    assert.match(await value("Published"), /^[1-9]/);
    assert.match(await tile("Published").locator(".stroke").getAttribute("d"), /^M/);
  });
  assert.equal(await value("Cluster lag"), "–");

  await server.kill();
  await page.getByText("Offline. These are the figures of").first().waitFor();
  await server.start();
  await becomes(() => value("Published"), "0");
});

browserTest("a chart has a gap where nothing was measured", async (t) => {
  const page = await openPage(t, `${(await tidegate(t, open)).url}/#/overview`);
  const times = [0, 1000, 60_000];
  await page.route(/\/v1\/admin\/stats/, (route) => route.fulfill({ json: { time: times.length > 1 ? times.shift() : times[0], connections: 1 } }));
  await giveToken(page, adminToken());
  const line = page.getByRole("figure", { name: "Connections", exact: true }).locator(".stroke");
  await eventually(async () => assert.match(await line.getAttribute("d"), /^M\S+ \S+h0M100,\S+h0$/));
});

browserTest("the overview leads with what is wrong, and no tile stays green meanwhile", async (t) => {
  const server = await tidegate(t, { ...open, limits: { free_disk_bytes: "1000TiB" } });
  const page = await openPage(t, `${server.url}/#/overview`, { viewport: { width: 375, height: 700 } });
  const tone = (label) => page.getByRole("figure", { name: label, exact: true }).getAttribute("data-tone");
  const findings = page.getByRole("list", { name: "Findings" }).getByRole("listitem");
  const verdict = () => page.getByRole("status", { name: "Health" }).textContent();
  await giveToken(page, adminToken());

  await becomes(verdict, "Failing: 1 thing needs attention");
  assert.match(await findings.textContent(), /The disk is full.*What to do: Free some space.*Since \d\d:\d\d/);
  await becomes(() => Promise.all(["Disk free", "Published", "Connections"].map(tone)), ["danger", "danger", "good"]);
  await page.getByText("Storage: failing").waitFor();
  await findings.getByRole("link", { name: "See the node" }).click();
  await page.locator("tr[aria-current]").waitFor();

  const real = await server.api("GET", "/v1/admin/health");
  const name = "<b>`x`</b>";
  let answer = { ...real, status: "warning", findings: [{ ...real.findings[0], kind: "breaker_open", severity: "warning", summary: name, link: "#/consumers?name=c" }] };
  await page.route(/\/v1\/admin\/health/, (route) => route.fulfill({ json: answer }));
  await heading(page, name);
  await becomes(() => Promise.all(["Disk free", "Pending in consumers"].map(tone)), ["good", "warning"]);
  assert.equal(await findings.getByRole("link", { name: "See the consumer" }).getAttribute("href"), "#/consumers?name=c");
  assert.ok(await fitsWidth(page));

  answer = { ...real, status: "ok", findings: [] };
  await becomes(verdict, "All is well");
  assert.equal(await findings.count(), 0);
});
