// No click acts on what has moved under it, and an action keeps the reader's place.

import assert from "node:assert/strict";

import { realClient } from "../../js-client/test/support/real.js";
import { becomes, browserTest, openPage } from "./support/browser.js";
import { giveToken, rows, table } from "./support/console.js";
import { adminToken, mintToken, open, tidegate } from "./support/servers.js";

const devices = {
  desktop: { options: {}, hit: (page, { x, y }) => page.mouse.click(x, y) },
  phone: { options: { viewport: { width: 360, height: 740 }, hasTouch: true }, hit: (page, { x, y }) => page.touchscreen.tap(x, y) },
};

const button = (scope, name) => scope.getByRole("button", { name, exact: true });

async function middleOf(locator) {
  await locator.evaluate((element) => element.scrollIntoView({ block: "center" }));
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

/** Stops the clock by which the console judges clicks, so that a slow machine's next click is still a quick one. */
function stopClock(page) {
  return page.evaluate(() => {
    const now = performance.now() + 60_000;
    globalThis.later = 0;
    performance.now = () => now + globalThis.later;
  });
}

const letTimePass = (page) => page.evaluate(() => (globalThis.later += 60_000));

/** Opens a consumer of `total` messages. Those in `dead` are rejected, and the others stay in flight until `reject` names them. */
async function openLetters(t, total, dead, options) {
  const server = await tidegate(t);
  await server.api("PUT", "/v1/consumers/c", { subject: "/a" });
  await server.api("POST", "/v1/publish", Array.from({ length: total }, (_, i) => ({ subject: "/a", data: i + 1 })));
  const { client } = realClient(t, server, { token: mintToken({ permissions: { consume: ["c"] } }) });
  const held = new Map();
  client.consume("c", ({ seq }, outcomes) => new Promise((release) => held.set(seq, release)).then(() => outcomes.reject("no")), { concurrency: total });
  const seqs = async () => (await server.api("GET", "/v1/consumers/c/dead-letters")).dead_letters.map(({ message }) => message.seq);
  async function reject(seq) {
    await becomes(() => held.has(seq), true);
    held.get(seq)();
    held.delete(seq);
  }
  for (const seq of dead) await reject(seq);
  await becomes(seqs, dead);

  const page = await openPage(t, `${server.url}/#/consumers?name=c`, { ...options, guarded: true });
  await giveToken(page, adminToken());
  await button(page, `Redrive seq ${dead[0]}`).waitFor();
  await stopClock(page);
  return { server, page, seqs, reject };
}

for (const [device, { options, hit }] of Object.entries(devices)) {
  browserTest(`on a ${device}, a second click on Redrive does nothing, and no letter moves`, async (t) => {
    const all = Array.from({ length: 12 }, (_, i) => i + 1);
    const { server, page, seqs } = await openLetters(t, 12, all, options);
    const spot = await middleOf(button(page, "Redrive seq 6"));
    const place = () => button(page, "Redrive seq 7").boundingBox();
    const before = await place();

    await hit(page, spot);
    await page.getByText("Redrove 1 dead letter.").waitFor();
    await server.api("DELETE", "/v1/consumers/c/dead-letters", { seqs: [5] });
    await becomes(() => page.getByRole("listitem").count(), 10);
    assert.deepEqual(await place(), before);
    await letTimePass(page);
    await hit(page, spot);

    await button(page, "Redrive seq 7").click();
    await becomes(seqs, [1, 2, 3, 4, 8, 9, 10, 11, 12]);
  });

  browserTest(`on a ${device}, a letter that pushes another aside does not get its click`, async (t) => {
    const { page, seqs, reject } = await openLetters(t, 3, [2, 3], options);
    const spot = await button(page, "Redrive seq 2").boundingBox().then(({ x, y }) => ({ x: x + 10, y: y + 10 }));
    if (device === "desktop") await page.mouse.move(spot.x, spot.y);
    await reject(1);
    await button(page, "Redrive seq 1").waitFor();
    await hit(page, spot);
    await letTimePass(page);
    await button(page, "Redrive seq 3").click();
    await becomes(seqs, [1, 2]);
    await hit(page, await middleOf(button(page, "Redrive seq 1")));
    await becomes(seqs, [2]);
  });

  browserTest(`on a ${device}, a table keeps the reader's place, and a row that slides under a click is not opened`, async (t) => {
    const server = await tidegate(t, open);
    await server.api("POST", "/v1/publish", Array.from({ length: 200 }, (_, i) => ({ subject: `/s/${i + 10}`, data: i })));
    const page = await openPage(t, server.url, { ...options, guarded: true });
    const row = (name) => table(page).getByText(name, { exact: true });
    await row("/s/10").waitFor();
    await stopClock(page);
    const spot = await middleOf(row("/s/10"));
    if (device === "desktop") await page.mouse.move(spot.x, spot.y);
    await server.publish("/s/9", 0);
    await becomes(async () => (await rows(page))[0][0], "/s/9");
    await hit(page, spot);
    assert.equal(new URL(page.url()).hash, "");

    await table(page).evaluate((element) => (element.scrollTop = element.scrollHeight / 2));
    const before = await row("/s/112").boundingBox();
    await server.api("POST", "/v1/publish", [1, 2, 3].map((n) => ({ subject: `/s/${n}`, data: n })));
    await becomes(() => table(page).getAttribute("aria-rowcount"), "205");
    assert.deepEqual(await row("/s/112").boundingBox(), before);

    await letTimePass(page);
    await hit(page, { x: before.x + 5, y: before.y + 5 });
    await page.getByRole("heading", { name: "/s/112" }).waitFor();
    await letTimePass(page);
    await button(page, "Close").click();
    await becomes(() => row("/s/112").boundingBox(), before);
  });
}

browserTest("a dialog's button that opens under a click does not get the next", async (t) => {
  const { page, seqs } = await openLetters(t, 2, [1, 2]);
  await button(page, "Purge seq 1").click();
  const spot = await middleOf(button(page.getByRole("dialog"), "Purge"));
  await page.keyboard.press("Escape");
  await letTimePass(page);

  await page.mouse.move(spot.x, spot.y);
  await button(page, "Purge seq 1").press("Enter");
  await page.mouse.click(spot.x, spot.y);
  await button(page, "Cancel").press("Enter");
  await button(page, "Redrive seq 2").press("Enter");
  await becomes(seqs, [1]);
});

browserTest("a double tap that closes a dialog does not reach the button behind it", async (t) => {
  const { page, seqs } = await openLetters(t, 12, Array.from({ length: 12 }, (_, i) => i + 1), devices.phone.options);
  await button(page, "Purge seq 1").click();
  const spot = await middleOf(button(page, "Cancel"));
  await button(page, "Redrive seq 6").evaluate((element, { y }) => {
    const { top, height } = element.getBoundingClientRect();
    scrollBy(0, top + height / 2 - y);
  }, spot);
  const behind = await button(page, "Redrive seq 6").boundingBox();
  await letTimePass(page);
  for (let taps = 0; taps < 2; taps++) await page.touchscreen.tap(Math.max(spot.x, behind.x + 2), spot.y);
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await button(page, "Redrive seq 12").press("Enter");
  await becomes(seqs, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
});

for (const [verb, past] of [["Redrive", "Redrove"], ["Purge", "Purged"]]) {
  browserTest(`${verb} all says how many, and leaves what dies after it has asked`, async (t) => {
    const { server, page, seqs, reject } = await openLetters(t, 5, [2, 3, 4]);
    await button(page, `${verb} all`).click();
    const dialog = page.getByRole("dialog", { name: `${verb} 3 dead letters?` });
    await dialog.waitFor();

    await server.api("POST", "/v1/consumers/c/dead-letters/redrive", { seqs: [3] });
    for (const seq of [1, 3, 5]) await reject(seq);
    await becomes(() => page.locator(".letters > li:not([data-fate])").count(), 5);
    await button(dialog, verb).click();
    await page.getByText(`${past} 2 of 3 dead letters.`).waitFor();
    assert.deepEqual(await seqs(), [1, 3, 5]);
  });
}
