// A real browser, the one that TEST_BROWSER names, and pages that are watched for errors and stray requests.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import * as chromium from "./chromium.js";
import * as firefox from "./firefox.js";

const patienceMs = 30_000;

const browserName = process.env.TEST_BROWSER || "chromium";
const driver = { chromium, firefox }[browserName];
if (!driver) throw new Error(`TEST_BROWSER is "${browserName}": set it to chromium or firefox`);

const variable = browserName.toUpperCase();
const executablePath = process.env[variable] || findOnPath(driver.programs);
const missing = `The browser was not found: put ${browserName} on PATH, or set ${variable} to the program`;

/** A browser for each colour scheme, since Firefox takes that only at its start. Each has a new, empty profile. */
const launched = {};

if (!executablePath) console.warn(`\n!!! NOT TESTED: the browser tests of ${basename(process.argv[1])}. ${missing}.\n`);
after(() => Promise.all(Object.values(launched).map(async (browser) => (await browser).close())));

function findOnPath(names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
}

/** Declares a test that needs a browser. Without one it is skipped, or fails under CI=true. */
export function browserTest(name, run) {
  if (executablePath) test(name, { timeout: 4 * patienceMs }, run);
  else if (process.env.CI === "true") test(name, () => assert.fail(missing));
  else test(name, { skip: missing });
}

/**
 * Opens `url` in a fresh profile. `page.logged` collects the errors in the browser's log, and `page.requested`
 * every address asked for. The test fails if the page throws, or asks an origin other than its own and `alsoAsks`.
 * A script clicks sooner after a change than a person could see it, and the console drops such clicks. So unless the
 * page is `guarded`, its clicks count as the keyboard's.
 */
export async function openPage(t, url, { alsoAsks, colorScheme = "light", guarded = false, ...options } = {}) {
  const browser = await (launched[colorScheme] ??= driver.launch(executablePath, colorScheme));
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, colorScheme, ...options });
  context.setDefaultTimeout(patienceMs);
  if (!guarded) await context.addInitScript(() => Object.defineProperty(globalThis.UIEvent.prototype, "detail", { value: 0 }));

  const page = Object.assign(await context.newPage(), { logged: [], requested: [] });
  const thrown = [];
  await driver.adapt?.(page);
  driver.watchErrors(page, { logged: page.logged, thrown });
  page.on("request", (request) => page.requested.push(request.url()));
  page.on("websocket", (socket) => page.requested.push(socket.url().replace(/^ws/, "http")));
  t.after(async () => {
    await context.close();
    const origins = [new URL(url).origin, alsoAsks];
    // Reported after the other hooks, which a failure here would keep from stopping their servers.
    t.after(() => {
      assert.deepEqual(thrown, []);
      assert.deepEqual(page.requested.filter((address) => !origins.includes(new URL(address).origin)), []);
    });
  });
  await page.goto(url);
  return page;
}

/** Repeats `check` until it no longer throws, and returns its result. */
export async function eventually(check) {
  for (const deadline = Date.now() + patienceMs; ; await sleep(25)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Waits until `read` gives `expected`. */
export function becomes(read, expected) {
  return eventually(async () => assert.deepEqual(await read(), expected));
}
