// The example application in docs/examples/chat, started as its guide says.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

import { binary, root } from "../../js-client/test/support/server.js";
import { becomes, browserTest, eventually, openPage } from "./support/browser.js";

const [ann, bob, room] = ["Ann / * 🌊", "<b>Bob</b>", "<i>Deck</i> /**"];

const texts = (page, selector) => () => page.locator(selector).allTextContents();

async function enter(page, label, text) {
  await page.getByLabel(label, { exact: true }).fill(text);
  await page.keyboard.press("Enter");
}

async function post(url, token, body = {}) {
  const response = await fetch(url, { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
  return { status: response.status, body: await response.json() };
}

browserTest("two users chat in a private room, until one is removed and then deletes the account", async (t) => {
  const app = spawn(process.execPath, [join(root, "docs/examples/chat/start.js"), "--port", "0", "--tidegate", await binary()], { stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(app, "exit");
  t.after(() => app.kill() && exited);
  const [site] = /http:\S+/.exec(await Promise.race([once(app.stdout, "data"), exited]));

  /** A user's own calls, beside the page. */
  async function account(name) {
    const session = (await post(`${site}api/sign-in`, "", { name })).body;
    const [{ body: { id, url } }, { body: token }] = await Promise.all([post(`${site}api/me`, session), post(`${site}api/token`, session)]);
    const get = (path) => fetch(`${url}/v1/${path}`, { headers: { authorization: `Bearer ${token}` } });
    return { id, url, session, get, publish: (messages) => post(`${url}/v1/publish`, token, messages) };
  }
  const [asAnn, asBob] = [await account(ann), await account(bob)];
  const [a, b] = await Promise.all([openPage(t, site, { alsoAsks: asAnn.url }), openPage(t, site, { alsoAsks: asAnn.url })]);
  await enter(a, "Your name", ann);
  await enter(b, "Your name", bob);

  // A room is closed to those who are not in it, and a member writes only as themselves.
  await enter(a, "New room", room);
  await becomes(texts(a, "#members bdi"), [ann]);
  const id = new URL(a.url()).hash.slice(1);
  for (const pattern of [`rooms/${id}/**`, "rooms/*/**", "users/*/**", "**"]) assert.equal((await asBob.get(`history/${pattern}`)).status, 403);
  assert.equal((await post(`${site}api/add`, asBob.session, { room: id, name: bob })).status, 403);
  assert.equal((await post(`${site}authorize`, "", { user: asAnn.id, action: "subscribe", subjects: [] })).status, 401);
  await enter(a, "Add by name", bob);
  await becomes(texts(a, "#members .state"), ["here", "here"]);
  for (const path of [`${asAnn.id}/messages`, `${asBob.id}/member`]) assert.equal((await asBob.publish({ subject: `/rooms/${id}/${path}`, data: {} })).status, 403);

  // Unread counts agree after a reload and in a second tab. What is no chat message is passed over.
  await enter(a, "Message", "<img src=x> one");
  await becomes(texts(b, ".unread"), ["1 new"]);
  await b.reload();
  const tab = await b.context().newPage();
  await tab.goto(site);
  await enter(tab, "Your name", bob);
  for (const page of [b, tab]) await becomes(texts(page, ".unread"), ["1 new"]);
  const numbers = Array.from({ length: 40 }, (_, i) => String(i));
  await asAnn.publish([null, { text: 1 }, { reply: "*" }, ...numbers.map((text) => ({ text }))].map((data) => ({ subject: `/rooms/${id}/${asAnn.id}/messages`, data })));
  await becomes(texts(tab, ".unread"), ["20+ new"]);
  await b.getByRole("link", { name: room }).press("Enter");
  for (const page of [b, tab]) await becomes(texts(page, ".unread"), [""]);

  await eventually(async () => {
    await b.getByLabel("Message", { exact: true }).fill("Which way?");
    assert.deepEqual(await texts(a, "#typing")(), [`${bob} is typing…`]);
  });

  // A reply is whole after a reload in its middle, and older pages join the last.
  await b.getByRole("button", { name: "Ask bot" }).press("Enter");
  await b.locator(".bot", { hasText: "I am a toy" }).waitFor();
  await b.reload();
  for (const page of [a, b]) await page.locator(".bot[aria-busy=false]").waitFor();
  const [reply] = await texts(b, ".bot p")();
  assert.match(reply, /^I am a toy, .* none will be missing\. My advice: [a-z ]+\.$/);
  assert.equal(await b.locator("#messages li").count(), 30);
  await b.getByRole("button", { name: "Show older messages" }).press("Enter");
  for (const page of [a, b]) await becomes(texts(page, "#messages p"), ["<img src=x> one", ...numbers, "Which way?", reply]);
  assert.deepEqual((await texts(a, "#messages bdi")()).slice(-3), [ann, bob, "Toy bot"]);
  assert.deepEqual(await texts(a, "#typing")(), [""]);

  await a.getByRole("button", { name: `Remove ${bob}` }).press("Enter");
  await becomes(texts(b, "#rooms li, #messages li, #members li"), []);
  assert.equal((await asBob.get(`history/rooms/${id}/*/messages`)).status, 403); // which was allowed before
  await enter(a, "Add by name", bob);

  // Deleting the account, with a reply under way, signs out both tabs and leaves nothing that he wrote or asked for.
  await b.getByLabel("Message", { exact: true }).fill("And now?");
  await b.getByRole("button", { name: "Ask bot" }).press("Enter");
  await becomes(() => a.locator(".bot").count(), 2);
  b.once("dialog", (dialog) => dialog.accept());
  await b.getByRole("button", { name: "Delete my account" }).press("Enter");
  await becomes(texts(a, "#messages p"), ["<img src=x> one", ...numbers]);
  await becomes(texts(a, "#members bdi"), [ann]);
  for (const page of [b, tab]) await page.getByText("no authentication").waitFor();
  assert.equal((await asBob.get(`snapshot/users/${asBob.id}/**`)).status, 401);
  for (const kind of ["history", "snapshot"]) {
    const { messages } = await (await asAnn.get(`${kind}/rooms/${id}/${asBob.id}/**`)).json();
    assert.deepEqual(messages.filter(({ deleted }) => !deleted), []);
  }
  assert.deepEqual([...a.logged, ...(await texts(a, "#notice")())], [""]);

  app.kill("SIGINT");
  assert.deepEqual(await exited, [0, null]);
  await assert.rejects(fetch(`${asAnn.url}/healthz`));
  await a.getByText("Offline").waitFor();
});
