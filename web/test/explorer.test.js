import assert from "node:assert/strict";

import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { heading, publish, rows, table, values, watch } from "./support/console.js";
import { open, tidegate } from "./support/servers.js";

const payload = (page) => page.getByRole("group", { name: "Data" }).textContent();

async function openExplorer(t, options) {
  const server = await tidegate(t, open);
  const page = await openPage(t, server.url, options);
  await heading(page, "Nothing here yet");
  return { server, page };
}

async function ask(page, where, order) {
  await page.getByLabel("Where", { exact: true }).fill(where);
  await page.getByLabel("Order by").fill(order);
  await page.keyboard.press("Enter");
}

browserTest("what is published shows exactly, and markup stays text", async (t) => {
  const { server, page } = await openExplorer(t);
  const subject = "/<img src=x>/a b&c=%2F#?é";
  const data = '{"<b>":9007199254740993,"price":1.10,"html":"<script>document.title=1</script>"}';
  await publish(page, subject, data);
  await page.getByText(`Published to ${subject} with seq 1.`).waitFor();
  await publish(page, "/text", "<i>plain</i>", "standard");
  await page.getByText("Published to /text as standard.").waitFor();
  await server.publish("/bytes", undefined, { data_base64: "AAEC" });
  await becomes(() => values(page), [[subject, data], ["/bytes", "3 bytes in base64: AAEC"], ["/text", '"<i>plain</i>"']]);

  await table(page).getByText(subject).click();
  await page.reload();
  await heading(page, subject);
  await becomes(() => payload(page), '{\n  "<b>": 9007199254740993,\n  "price": 1.10,\n  "html": "<script>document.title=1</script>"\n}');
  await page.getByRole("button", { name: "<b>" }).waitFor();
  assert.equal(await page.locator("main :is(img, b, i, script)").count(), 0);
  assert.deepEqual(page.logged, []);

  const assign = () => (document.querySelector("main").innerHTML = "<b>markup</b>");
  await assert.rejects(page.evaluate(assign), /TrustedHTML|Sink type mismatch/, "the policy backs this up");
});

browserTest("headers and pieces of text show as text", async (t) => {
  const { server, page } = await openExplorer(t);
  await server.publish("/reply", "Hel", { append: true });
  await server.publish("/reply", "lo", { append: true, headers: { data: "<b>bold</b>\nFrom root" } });
  await becomes(() => values(page), [["/reply", '"Hello"']]);

  await table(page).getByText("/reply").click();
  await becomes(() => payload(page), '"Hello"');
  const envelope = () => page.getByRole("group", { name: "Envelope" }).textContent();
  const header = 'Header "data": "<b>bold</b>\\nFrom root"';
  await becomes(envelope, header);
  await page.getByText('+ "lo"').click();
  await becomes(() => payload(page), '"lo"');
  await becomes(envelope, `${header}\nAdded to the subject's text`);
  assert.equal(await page.locator("main b").count(), 0);
});

browserTest("bad input is explained, and nothing is published", async (t) => {
  const { server, page } = await openExplorer(t);
  await watch(page, "/a/**/b");
  await heading(page, "That cannot be watched");
  await page.goBack();
  await heading(page, "Nothing here yet");

  for (const [where, order, field, words] of [['{"n":{"$near":1}}', "n", "where", "$near"], ["{}", "a..b", "order", "empty name"], ["{n", "", "where", "not JSON"]]) {
    await ask(page, where, order);
    await page.locator(`#${field}[aria-invalid] + [role=alert]`, { hasText: words }).waitFor();
  }
  await ask(page, "", "");

  const problem = () => page.getByRole("alert").textContent();
  await publish(page, "/a", '{"n":');
  await eventually(async () => assert.match(await problem(), /starts like JSON but is not/));
  await publish(page, "/a/*", "1");
  await eventually(async () => assert.match(await problem(), /\/a\/\*/));
  assert.deepEqual((await server.api("GET", "/v1/history/**")).messages, []);
});

browserTest("a subject's history is listed and plotted, and goes on live", async (t) => {
  const { server, page } = await openExplorer(t);
  const readings = Array.from({ length: 150 }, (_, i) => ({ subject: "/boiler", data: { heat: i + 1, pump: { rpm: -10 * (i + 1) }, note: "ok" } }));
  await server.api("POST", "/v1/publish", readings);
  await table(page).getByText("/boiler").click();

  const range = () => page.locator(".plot .range span").allTextContents();
  const plotted = async () => (await page.locator(".plot .stroke").getAttribute("d")).split(" ").length;
  await becomes(range, ["150", "51"]);
  assert.equal(await plotted(), 100);
  assert.deepEqual(await page.getByRole("group", { name: "Field to plot" }).getByRole("button").allTextContents(), ["heat", "pump.rpm"]);

  await page.getByRole("button", { name: "pump.rpm" }).click();
  await page.getByLabel("Length of history").selectOption("1000");
  await becomes(range, ["-10", "-1,500"]);

  await server.publish("/boiler", { pump: { rpm: 5 } });
  await server.delete("/boiler");
  await becomes(async () => (await rows(page, "History")).slice(0, 2).map((cells) => cells.slice(1)), [["152", "deleted"], ["151", '{"pump":{"rpm":5}}']]);
  assert.deepEqual(await range(), ["5", "-1,500"]);
  await table(page, "History").getByText("150", { exact: true }).click();
  await eventually(async () => assert.equal(JSON.parse(await payload(page)).heat, 150));
});

browserTest("history pages through everything and holds still, the plot keeps its field, and the address brings all back, with a query", async (t) => {
  const { server, page } = await openExplorer(t);
  await server.api("POST", "/v1/publish", Array.from({ length: 250 }, (_, i) => ({ subject: "/boiler", data: { heat: i + 1, rpm: -i } })));
  const button = (name) => page.getByRole("button", { name, exact: true });
  const shown = async () => [await page.locator(".pager span").textContent(), (await rows(page, "History"))[0]?.[1], await page.locator(".fields [aria-pressed=true]").textContent()];
  await table(page).getByText("/boiler").click();
  await becomes(shown, ["1–100 of 250 messages", "250", "heat"]);
  await server.publish("/boiler", { door: 1 });
  await becomes(shown, ["1–100 of 251 messages", "251", "heat"]);

  await table(page, "History").evaluate((element) => (element.scrollTop = 5));
  await button("Go live").waitFor();
  await server.publish("/boiler", { door: 2 });
  await becomes(shown, ["2–101 of 252 messages", "251", "heat"]);

  await button("rpm").click();
  await button("Older").click();
  await becomes(shown, ["102–201 of 252 messages", "151", "rpm"]);
  await button("Oldest").click();
  await becomes(shown, ["153–252 of 252 messages", "100", "rpm"]);
  await page.goBack();
  await page.reload();
  await becomes(shown, ["102–201 of 252 messages", "151", "rpm"]);
  await page.goForward();
  await becomes(shown, ["153–252 of 252 messages", "100", "rpm"]);
  await button("Newer").click();
  await becomes(shown, ["53–152 of 252 messages", "200", "rpm"]);
  await button("Newer").click();
  await becomes(shown, ["1–100 of 252 messages", "252", "rpm"]);

  await server.api("POST", "/v1/publish", [["/a", 1], ["/b", 1], ["/b", 2], ["/c", 3]].map(([subject, n]) => ({ subject, data: { n } })));
  await ask(page, '{"n":{"$gt":1}}', "-n");
  await table(page).getByText("/b", { exact: true }).click();
  await page.reload();
  await becomes(() => values(page), [["/c", '{"n":3}'], ["/b", '{"n":2}']]);
  await page.getByText("1 message", { exact: true }).waitFor();
  await page.getByLabel("Only the messages that match").uncheck();
  await page.getByText("2 messages", { exact: true }).waitFor();
});

browserTest("the plot gives every message of a batch its own place, and uses time where that hides none", async (t) => {
  const { server, page } = await openExplorer(t);
  const wave = Array.from({ length: 3000 }, (_, i) => Math.sin(i / 100));
  for (let i = 0; i < wave.length; i += 1000) await server.api("POST", "/v1/publish", wave.slice(i, i + 1000).map((data) => ({ subject: "/wave", data })));
  await table(page).getByText("/wave").click();
  await page.getByLabel("Length of history").selectOption("10000");
  const line = async () => (await page.locator(".plot .stroke").getAttribute("d")).slice(1, -2).split(" ").map((point) => point.split(",").map(Number));
  await becomes(async () => (await line()).length, 3000);
  for (const [i, [x, y]] of (await line()).entries()) assert.ok(Math.hypot(x - i / 29.99, y - 50 + 50 * wave[i]) < 0.1, `point ${i} is at ${x}, ${y}`);
  await page.getByText("in order").waitFor();

  await server.publish("/far", -1e308);
  const [{ time }] = (await server.api("GET", "/v1/history/far")).messages;
  await becomes(() => Date.now() > time, true);
  await server.publish("/far", 1e308);
  await table(page).getByText("/far").click();
  await becomes(line, [[0, 100], [100, 0]]);
  await page.getByText("by time").waitFor();
});

browserTest("10,000 changing subjects need only the rows in sight", async (t) => {
  const { server, page } = await openExplorer(t);
  const publishEvery = async (step, data) => {
    const messages = Array.from({ length: 10_000 / step }, (_, i) => ({ subject: `/s/${i * step}`, qos: "standard", data: data(i * step) }));
    while (messages.length > 0) await server.api("POST", "/v1/publish", messages.splice(-500));
  };
  await publishEvery(1, (n) => n);
  await page.getByText("10,000 subjects").waitFor();
  await publishEvery(5, () => "changed");

  for (const [share, expected] of [[0, 0], [0.5, 5005], [0.501, 5015], [0.4995, 5000], [1, 9999]]) {
    await table(page).evaluate((element, to) => (element.scrollTop = to * element.scrollHeight), share);
    await eventually(async () => {
      const shown = await values(page);
      const first = Number(shown[0][0].slice("/s/".length));
      assert.deepEqual(shown, shown.map((_, i) => first + i).map((n) => [`/s/${n}`, n % 5 ? String(n) : '"changed"']));
      assert.ok(first <= expected && expected < first + shown.length);
    });
    const { y } = await table(page).getByText(`/s/${expected}`, { exact: true }).boundingBox();
    assert.ok(y > 0 && y < page.viewportSize().height);
    assert.ok((await page.locator("*").count()) < 400);
  }
});

browserTest("the keyboard alone watches, opens, closes and publishes", async (t) => {
  const { server, page } = await openExplorer(t);
  await server.api("POST", "/v1/publish", Array.from({ length: 200 }, (_, n) => ({ subject: `/k/${n}`, data: n })));
  await server.publish("/other", 0);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? (document.activeElement.id || document.activeElement.textContent));
  const tabTo = (name, key = "Tab") => eventually(async () => assert.equal(await press(key).then(focused), name));

  await tabTo("pattern");
  await page.keyboard.type("/k/*\n");
  await page.getByText("200 subjects").waitFor();
  await tabTo("Latest values");
  await press("End", "ArrowUp", "Enter");
  await becomes(focused, "/k/198");
  await becomes(() => payload(page), "198");

  await press("Escape");
  await becomes(focused, "Latest values");
  await press("Home", "ArrowDown");
  const active = await table(page).getAttribute("aria-activedescendant");
  assert.equal(await page.locator(`#${active} > :first-child`).textContent(), "/k/1");

  await tabTo("Publish", "Shift+Tab");
  await press("Enter", "ControlOrMeta+a");
  await page.keyboard.type("/k/0");
  await press("Tab", "7");
  await tabTo("Publish");
  await press("Enter");
  await becomes(async () => (await values(page))[0], ["/k/0", "7"]);
});

browserTest("the theme follows the system until it is switched", async (t) => {
  const { page } = await openExplorer(t, { colorScheme: "dark" });
  const isDark = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]) < 128);
  assert.equal(await isDark(), true);
  await page.getByRole("button", { name: "light and dark" }).click();
  await page.reload();
  await becomes(isDark, false);
});
