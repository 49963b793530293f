// Follows the manual against the real server, and checks its links and its reference tables.
// support/manual.js says how each block of code is run.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";

import { root } from "../../js-client/test/support/server.js";
import { becomes, browserTest, eventually, openPage } from "./support/browser.js";
import { blocksOf, pages, read, Reader } from "./support/manual.js";
import { adminToken, tidegate } from "./support/servers.js";

const tutorial = "docs/tutorial.md";
const mqttGuide = "docs/guides/mqtt.md";
const notForUsers = ["docs/architecture.md", "docs/performance.md"];

/** Opens the page that the reader has written and serves. */
async function openSite(t, reader) {
  const site = reader.localize("http://127.0.0.1:3000");
  await eventually(() => fetch(site));
  return openPage(t, site, { alsoAsks: reader.localize("http://127.0.0.1:8080") });
}

browserTest("the tutorial ends with the reader's page showing the reader's data", async (t) => {
  const reader = await Reader.start(t);
  const blocks = blocksOf(tutorial);
  const restart = blocks.findLastIndex(({ code }) => code.includes("tidegate serve"));
  for (const block of blocks.slice(0, restart)) await reader.follow(block);

  const page = await openSite(t, reader);
  const status = () => page.locator("#status").textContent();
  const shown = (subject) => page.getByRole("row", { name: subject }).getByRole("cell").last().textContent();
  await becomes(status, "live");
  assert.equal(await shown("/machine/note"), '"Hello again"');
  assert.match(await shown("/machine/free-disk"), /^"[\d.,]+\w+"$/);

  await reader.stopServer();
  await becomes(status, "waiting");
  const stopped = await shown("/machine/clock");
  for (const block of blocks.slice(restart)) await reader.follow(block);
  assert.match(await shown("/machine/system"), /^"\w+"$/);
  await eventually(async () => assert.notEqual(await shown("/machine/clock"), stopped));
});

browserTest("the guide to MQTT leads from mosquitto_pub to a live row, and a command back", async (t) => {
  const reader = await Reader.start(t);
  const blocks = blocksOf(mqttGuide);
  const again = blocks.findLastIndex(({ code }) => code.includes("mosquitto_pub"));
  for (const block of blocks.slice(0, again)) await reader.follow(block);

  const page = await openSite(t, reader);
  const shown = () => page.getByRole("row", { name: "/sensors/boiler" }).getByRole("cell").last().textContent();
  await becomes(shown, "71.5 °C");
  for (const block of blocks.slice(again)) await reader.follow(block);
  await becomes(shown, "73 °C");
  await eventually(async () => assert.match(await reader.run("tidegate deliveries 2"), /"consumer":"mqtt\/boiler\/boiler","state":"acked"/));
});

for (const path of pages.filter((path) => ![tutorial, mqttGuide, ...notForUsers].includes(path) && blocksOf(path).some(({ language }) => language))) {
  browserTest(`the examples in ${path} work`, async (t) => {
    const reader = await Reader.start(t);
    for (const block of blocksOf(path)) await reader.follow(block);
  });
}

const prose = (path) => read(path).replace(/^```[^]*?^```/gm, "");
const anchorsOf = (path) => [...prose(path).matchAll(/^#+ (.*)/gm)].map(([, title]) => title.toLowerCase().replace(/[^\w -]/g, "").replaceAll(" ", "-"));
const linksOf = (path) => [...prose(path).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, file, anchor]) => ({ file: file ? join(dirname(path), file) : path, anchor }));

test("every link in the manual leads to a file and a heading", () => {
  const isBroken = ({ file, anchor }) => !existsSync(join(root, file)) || (anchor && !anchorsOf(file).includes(anchor));
  const broken = (path) => linksOf(path).filter(isBroken).map(({ file, anchor }) => `${path}: ${file}#${anchor}`);
  assert.deepEqual([...pages, "CHANGELOG.md", "js-client/README.md"].flatMap(broken), []);
});

test("the manual's index lists every page", () => {
  const listed = linksOf("docs/README.md").map(({ file }) => file);
  assert.deepEqual(pages.filter((path) => !path.endsWith("README.md") && !listed.includes(path)), []);
});

test("the reference has every command and flag", async (t) => {
  const reader = await Reader.start(t);
  const reference = read("docs/commands.md");
  const missing = [];
  for (const commands = [""]; commands.length > 0; ) {
    const command = commands.pop();
    const help = await reader.run(`tidegate ${command} --help`);
    const names = (/^Available Commands:\n((?: .*\n)+)/m.exec(help)?.[1].match(/(?<=^ {2})\S+/gm) ?? []).filter((name) => !["help", "completion"].includes(name));
    const flags = help.slice(help.indexOf("\nFlags:")).match(/(?<=^ +(-\w, )?)--[\w-]+/gm).filter((flag) => flag !== "--version");
    missing.push(...[...names, ...flags].filter((word) => !new RegExp(`[\` []${word}(?![\\w-])`).test(reference)).map((word) => `${command} ${word}`));
    commands.push(...names.map((name) => `${command} ${name}`));
  }
  assert.deepEqual(missing, []);
});

test("the reference has every route of the OpenAPI document", async (t) => {
  const api = await (await tidegate(t)).api("GET", "/v1/openapi.json");
  const unnamed = (text) => text.replace(/\{\w+\}/g, "{}");
  const routes = unnamed(read("docs/http-api.md") + read("docs/consumers.md"));
  assert.deepEqual(Object.keys(api.paths).filter((path) => !routes.includes(`${unnamed(path)}\``)), []);
});

test("the reference has every metric of a single node, and every error code that they count", async (t) => {
  const server = await tidegate(t);
  const metrics = await (await fetch(`${server.url}/metrics`, { headers: { authorization: `Bearer ${adminToken()}` } })).text();
  const missing = (pattern, path) => metrics.match(pattern).filter((name) => !read(path).includes(`\`${name}\``));
  assert.deepEqual(missing(/(?<=^# TYPE tidegate_)\w+/gm, "docs/operations.md"), []);
  assert.deepEqual(missing(/(?<=^tidegate_http_errors_total\{code=")\w+/gm, "docs/protocol.md"), []);
});
