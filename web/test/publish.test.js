import assert from "node:assert/strict";

import { becomes, browserTest, openPage } from "./support/browser.js";
import { connectionStatus, heading, publish, table, values, watch } from "./support/console.js";
import { open, tidegate } from "./support/servers.js";

const stored = async (server) => (await server.api("GET", "/v1/history/**")).messages.map(({ subject, data }) => [subject, data]);
const closed = (page) => page.getByRole("dialog").waitFor({ state: "detached" });

async function openExplorer(t) {
  const server = await tidegate(t, open);
  const page = await openPage(t, server.url);
  await heading(page, "Nothing here yet");
  return { server, page };
}

browserTest("Cancel, Escape and Back each stop a message that waits", async (t) => {
  const { server, page } = await openExplorer(t);
  await watch(page, "/a");
  await server.kill();
  for (const cancel of [() => page.getByRole("button", { name: "Cancel" }).click(), () => page.keyboard.press("Escape"), () => page.goBack()]) {
    await publish(page, "/a", "1");
    await cancel();
    await closed(page);
    await page.getByText("Cancelled: nothing was sent.").click();
  }
  await server.start();
  await becomes(() => connectionStatus(page), "Live");
  await publish(page, "/a", "2");
  await closed(page);
  assert.deepEqual(await stored(server), [["/a", 2]]);
});

browserTest("publishing again after a timeout stores the message once", async (t) => {
  const { server, page } = await openExplorer(t);
  // The answers are lost, and once one has been, the wait for it is cut short.
  await page.evaluate(() => {
    const { send } = WebSocket.prototype;
    const { setTimeout } = globalThis;
    let timeOut;
    globalThis.setTimeout = (run, ms) => setTimeout(ms === 10_000 ? (timeOut = run) : run, ms);
    WebSocket.prototype.send = function (text) {
      if (text.includes('"op":"publish"')) {
        WebSocket.prototype.send = send;
        this.onmessage = () => timeOut();
      }
      send.call(this, text);
    };
  });
  await publish(page, "/a", "1");
  await page.getByRole("alert").getByText("no answer").waitFor();
  await publish(page, "/a", "1");
  await page.getByText("Published to /a with seq 1.").waitFor();
  assert.deepEqual(await stored(server), [["/a", 1]]);

  await publish(page, "/a", "1");
  await page.getByText("Published to /a with seq 2.").waitFor();
});

browserTest("any text can be published, and blanks around a name are dropped or shown", async (t) => {
  const { server, page } = await openExplorer(t);
  await watch(page, " /log/* \u200b");
  await becomes(() => new URL(page.url()).hash, "#/explorer?pattern=/log/*");
  await publish(page, "\u00a0/log/a ", "[INFO] started");
  await closed(page);
  await publish(page, "/log/b", "{user} joined");
  await page.getByRole("alert").getByText("Send as text").waitFor();
  await page.getByRole("checkbox").check();
  await publish(page, "/log/b", "{user} joined");
  await closed(page);
  assert.deepEqual(await stored(server), [["/log/a", "[INFO] started"], ["/log/b", "{user} joined"]]);

  await server.publish("/log/c ", 1);
  await page.goto(`${server.url}/#/explorer?pattern=%20/log/**%20`);
  await becomes(async () => (await values(page)).map(([name]) => name), ["/log/a", "/log/b", "/log/c␣"]);
  await table(page).getByText("/log/c␣").click();
  await becomes(() => page.getByRole("group", { name: "Data" }).textContent(), "1");
});
