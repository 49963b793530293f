// One connection for several tabs, against the real server. web/test/tabs.test.js has a real browser.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { ownServer, range, realClient, record, until } from "./support/real.js";
import { mintToken, startServer } from "./support/server.js";
import { Browser } from "./support/tabs.js";

/** Makes a tab give up on another after 0.6 s. */
const impatient = { timeoutMs: 1500, retryMs: 5, maxRetryMs: 50 };
const retrying = { retryMs: 5, maxRetryMs: 50 };

let server;

before(async () => (server = await startServer({ config: { heartbeat: "1s", auth: { anonymous: { subscribe: ["/public/**"] } } } })));
after(() => server.stop());

/** Opens a tab for each of the options, one after the other, so that the first is the holder. */
async function openTabs(browser, ...options) {
  const tabs = [];
  for (const each of options) {
    tabs.push(browser.open(each));
    await until(() => tabs.at(-1).connection);
  }
  return tabs;
}

const together = (...tabs) => until(() => tabs.every(({ connection }) => connection && connection === tabs[0].connection));
const openSockets = (browser) => browser.sockets.filter(({ readyState }) => readyState <= 1).length;
const breaks = (tab) => tab.statuses.filter(({ state }) => state === "waiting").length;
const values = async (pattern) => (await server.api("GET", `/v1/snapshot${pattern}`)).messages.map(({ data }) => data).sort();
const holds = (pattern, expected) => until(async () => String(await values(pattern)) === String(expected));

async function onServer(tab) {
  const { connections } = await server.api("GET", "/v1/admin/connections");
  return connections.find(({ connection }) => connection === tab.connection);
}

/** Waits until the server has sent a tab's socket so many heartbeats. */
async function heartbeats(socket, count) {
  socket.on("message", (text) => String(text) === '{"op":"ping"}' && count--);
  await until(() => count <= 0);
}

describe("shared tabs", { concurrency: 4 }, () => {
  test("tabs that open together use one socket for subscriptions, views, windows, requests and workers", async (t) => {
    const browser = new Browser(t, server);
    const token = mintToken({ permissions: { subscribe: ["/**"], publish: ["/**"], consume: ["all"] } });
    const tabs = range(1, 3).map(() => browser.open({ token }));
    await server.api("PUT", "/v1/consumers/all", { subject: "/all/jobs" });
    const text = "x".repeat(500);
    const views = tabs.map(({ client }) => client.view("/all/rows/*"));
    const windows = tabs.map(({ client }, i) => client.view("/all/rows/*", { order_by: ["-n"], limit: 1, offset: i }));
    for (const round of [0, 10]) await Promise.all(tabs.map(({ client }, i) => client.publish(`/all/rows/${i}`, { n: round + i, text })));
    await until(() => views.every((view) => range(0, 2).every((i) => view.messages.get(`/all/rows/${i}`)?.data.n === 10 + i)));
    await until(() => windows.every((window, i) => window.rows[0]?.data.n === 12 - i));

    const worked = [];
    tabs[2].client.consume("all", ({ data, reply_to }) => worked.push(data) && tabs[1].client.publish(reply_to, "done"));
    assert.equal((await tabs[0].client.request("/all/jobs", "job")).data, "done");
    assert.deepEqual(worked, ["job"]);
    assert.equal(browser.sockets.length, 1);
    assert.deepEqual([...browser.names].filter((name) => token.split(".").some((part) => name.includes(part)) || name.includes("alice")), []);
  });

  for (const [how, leave, comeBack] of [
    ["closes its client", (tab) => tab.client.close()],
    ["crashes", (tab) => tab.crash()],
    ["pauses", (tab) => tab.client.pause(), (tab) => tab.client.resume()],
    ["is hidden in the back/forward cache", (tab) => tab.window.dispatchEvent(new Event("pagehide")), (tab) => tab.window.dispatchEvent(new Event("pageshow"))],
    ["says that it freezes", (tab) => tab.document.dispatchEvent(new Event("freeze")), (tab) => tab.document.dispatchEvent(new Event("resume"))],
    ["freezes without warning", (tab) => tab.freeze(), (tab) => tab.thaw()],
  ]) {
    test(`nothing is lost or repeated when the holder ${how}`, async (t) => {
      const browser = new Browser(t, server);
      const options = how.endsWith("warning") ? impatient : {};
      const [holder, ...others] = await openTabs(browser, options, options, options);
      const subject = `/handover/${how}`;
      const records = [holder, ...others].map(({ client }) => record(client, subject));
      await Promise.all(records.map(({ live }) => live()));
      const first = holder.connection;

      for (const n of range(1, 30)) {
        const published = others[n % 2].client.publish(subject, n);
        if (n === 10) setImmediate(() => leave(holder));
        await published;
      }
      await together(...others);
      assert.notEqual(others[0].connection, first);
      if (comeBack) {
        comeBack(holder);
        await together(holder, ...others);
      }
      for (const { data } of records.slice(comeBack ? 0 : 1)) {
        await until(() => data().at(-1) === 30);
        assert.deepEqual(data(), range(1, 30));
      }
      await until(() => openSockets(browser) === 1);
      assert.deepEqual(others.flatMap(({ errors }) => errors), []);
    });
  }

  test("a standard publish that a frozen holder has is rejected, and is not sent when that thaws", async (t) => {
    const [holder, follower] = await openTabs(new Browser(t, server), impatient, impatient);
    holder.freeze();
    await assert.rejects(follower.client.publish("/stale", "old", { qos: "standard" }), { code: "disconnected" });
    await follower.client.publish("/stale", "new");
    holder.thaw();
    await together(holder, follower);
    await holder.client.publish("/stale-barrier", 1);
    assert.deepEqual(await values("/stale"), ["new"]);
  });

  test("a new tab replaces a holder that is already frozen", async (t) => {
    const browser = new Browser(t, server);
    const [holder] = await openTabs(browser, {});
    holder.freeze();
    const [late] = await openTabs(browser, impatient);
    holder.thaw();
    await together(holder, late);
  });

  test("tabs whose timers do not run keep their places, and their different tokens cause no reconnect", async (t) => {
    const browser = new Browser(t, server);
    const tabs = await openTabs(browser, {}, {}, { timeoutMs: 4000 });
    tabs[0].throttled = tabs[1].throttled = true;
    await heartbeats(browser.sockets[0], 4);
    assert.deepEqual(tabs.map(breaks), [0, 0, 0]);
  });

  test("a frozen follower's subscriptions end, and it catches up when it thaws", async (t) => {
    const [holder, follower] = await openTabs(new Browser(t, server), impatient, retrying);
    const { live, data } = record(follower.client, "/thaw");
    await live();
    assert.equal((await onServer(holder)).subscriptions, 1);
    follower.freeze();
    await server.publish("/thaw", 1);
    await until(async () => (await onServer(holder))?.subscriptions === 0);
    for (const n of [2, 3]) await holder.client.publish("/thaw", n);
    follower.thaw();
    await until(() => data().at(-1) === 3);
    assert.deepEqual(data(), [1, 2, 3]);
  });

  test("a message that is lost between two tabs is noticed, in either direction", async (t) => {
    const [holder, follower] = await openTabs(new Browser(t, server), {}, {});
    const records = [holder, follower].map(({ client }) => record(client, "/gap"));
    await Promise.all(records.map(({ live }) => live()));
    follower.deaf = true;
    await holder.client.publish("/gap", 1);
    await until(() => records[0].messages.length);
    follower.deaf = false;
    await holder.client.publish("/gap", 2);
    await until(() => records[1].data().includes(2));
    assert.equal(breaks(holder), 0);

    holder.deaf = true;
    const published = follower.client.publish("/gap", 3);
    await new Promise(setImmediate);
    holder.deaf = false;
    await published;
    await until(() => records.every(({ data }) => data().includes(3)));
    for (const { data } of records) assert.deepEqual(data(), [1, 2, 3]);
  });

  test("other users, other grants, other claims and anonymous clients have connections of their own", async (t) => {
    const tokens = [mintToken(), mintToken({ sub: "bob" }), mintToken({ subscribe: ["/public/**"] }), mintToken({ roles: ["staff"] }), undefined];
    const tabs = await openTabs(new Browser(t, server), ...[...tokens, ...tokens].map((token) => ({ token })));
    assert.equal(new Set(tabs.map(({ connection }) => connection)).size, tokens.length);
    for (const i of tokens.keys()) assert.equal(tabs[i].connection, tabs[i + tokens.length].connection);
    assert.deepEqual(tabs.slice(tokens.length).map(({ client }) => client.status.session.user), ["alice", "bob", "alice", "alice", ""]);
  });

  test("a token with a wrong signature is refused, whether it comes first or last, and disturbs nobody", async (t) => {
    const browser = new Browser(t, server);
    const token = mintToken().replace(/[^.]+$/, "A".repeat(43));
    const [early, good] = [browser.open({ token }), browser.open()];
    await until(() => good.connection);
    const before = breaks(good);
    const late = browser.open({ token });
    for (const tab of [early, late]) {
      await until(() => tab.client.status.state === "closed");
      assert.equal(tab.client.status.error.code, "unauthorized");
      assert.ok(!tab.statuses.some(({ state }) => state === "open"));
    }
    await good.client.publish("/signature", 1);
    assert.equal(breaks(good), before);
  });

  test("each tab renews its own token, and ends with its own", async (t) => {
    const calls = [0, 0];
    const renewing = (i) => ({ ...retrying, token: () => mintToken({ ttlMs: 5000, jti: `${i}-${calls[i]++}` }) });
    const [holder, follower, fixed] = await openTabs(new Browser(t, server), renewing(0), renewing(1), { token: mintToken({ ttlMs: 3000 }) });
    await until(() => fixed.client.status.state === "closed" && Math.min(...calls) > 1);
    assert.equal(fixed.client.status.error.code, "token_expired");
    await together(holder, follower);
    assert.deepEqual([holder, follower].map(breaks), [0, 0]);
  });

  test("a tab whose next token has another user or grant leaves the others", async (t) => {
    const changing = (claims) => {
      let calls = 0;
      return { ...retrying, token: () => mintToken(calls++ ? { ...claims, jti: String(calls) } : { ttlMs: 5000 }) };
    };
    const [bob, narrow, alice] = await openTabs(new Browser(t, server), changing({ sub: "bob" }), changing({ publish: [] }), {});
    await until(() => bob.client.status.session?.user === "bob" && narrow.connection && alice.connection && narrow.connection !== alice.connection);
    await assert.rejects(narrow.client.publish("/changed", 1), { code: "forbidden" });
    await alice.client.publish("/changed", 1);
    assert.equal(alice.client.status.session.user, "alice");
    assert.deepEqual([bob, alice].map(({ errors }) => errors.map(({ code }) => code)), [["unauthorized"], []]);
  });

  for (const [revoked, role] of ["holder", "follower"].entries()) {
    test(`revoking the ${role}'s token closes only that tab`, async (t) => {
      const tabs = await openTabs(new Browser(t, server), ...range(0, 2).map((i) => ({ token: mintToken({ jti: `${role}-${i}` }) })));
      await server.api("POST", "/v1/admin/revocations", { token_id: `${role}-${revoked}` });
      const [tab] = tabs.splice(revoked, 1);
      await until(() => tab.client.status.state === "closed");
      assert.equal(tab.client.status.error.code, "token_expired");
      await together(...tabs);
    });
  }

  test("a tab for which the connection has no room takes its own, and all come back after the server is killed", async (t) => {
    const small = await ownServer(t, { limits: { subscriptions: 2, ephemeral_values: 1 } });
    const tabs = await openTabs(new Browser(t, small), retrying, retrying, retrying);
    const records = [];
    for (const { client } of tabs) {
      records.push(record(client, "/room"));
      await records.at(-1).live();
    }
    assert.equal(tabs[0].connection, tabs[1].connection);
    assert.notEqual(tabs[0].connection, tabs[2].connection);

    for (const i of [0, 1]) await tabs[i].client.publish(`/seats/${i}`, i, { ephemeral: true });
    assert.notEqual(tabs[0].connection, tabs[1].connection);

    await small.restart();
    for (const n of [1, 2]) await small.publish("/room", n);
    await until(() => records.every(({ data }) => String(data()) === "1,2"));
    assert.deepEqual(tabs.flatMap(({ errors }) => errors), []);
  });

  test("without Web Locks, a client has a connection of its own", async (t) => {
    const { client, errors } = realClient(t, server, { shared: true });
    await client.publish("/plain", 1);
    assert.deepEqual(errors, []);
  });

  test("a tab's ephemeral values go with it, unless another tab or connection has set them since", async (t) => {
    const [holder, leaver, stayer] = await openTabs(new Browser(t, server), {}, {}, {});
    const set = (client, name, data, qos) => client.publish(`/members/${name}`, data, { ephemeral: true, qos });
    for (const name of ["own", "tab", "kept"]) await set(leaver.client, name, "leaver");
    for (const name of ["standard", "device"]) await set(leaver.client, name, "leaver", "standard");
    await set(stayer.client, "tab", "stayer");
    await set(realClient(t, server).client, "device", "device");
    await holder.client.publish("/members/kept", "kept");
    set(leaver.client, "unanswered", "leaver").catch(() => {});
    setImmediate(() => leaver.crash());
    await holds("/members/*", ["device", "kept", "stayer"]);

    await set(holder.client, "holder", "holder");
    holder.crash();
    await until(() => breaks(stayer) && stayer.connection);
    await holds("/members/*", ["device", "kept", "stayer"]);
  });

  test("an ephemeral value whose answer its tab missed is there after the repeat", async (t) => {
    const [holder, follower] = await openTabs(new Browser(t, server), {}, {});
    const { live, data } = record(holder.client, "/missed/*");
    await live();
    follower.deaf = true;
    const published = follower.client.publish("/missed/a", "here", { ephemeral: true });
    await until(() => data().length);
    follower.client.pause();
    await until(() => data().length === 2);
    follower.deaf = false;
    follower.client.resume();
    await published;
    await holds("/missed/*", ["here"]);
    follower.client.close();
    await holds("/missed/*", []);
  });
});

test("no more than 16 MiB wait for a tab that does not read, and the others go on", async (t) => {
  const [holder, slow] = await openTabs(new Browser(t, server), {}, {});
  holder.throttled = true; // so that only the bound can end it
  const copies = range(1, 20).map(() => record(slow.client, "/flood", { snapshot: "none" }));
  await Promise.all(copies.map(({ live }) => live()));
  for (const last of [20, 40]) {
    slow.freeze();
    for (const n of range(last - 19, last)) await holder.client.publish("/flood", [n, "x".repeat(50_000)], { retained: false });
    await until(async () => (await onServer(holder)).subscriptions === 0);
    slow.thaw();
    await until(() => copies.every(({ messages, subscription }) => messages.length >= last && subscription.status.state === "live"));
    for (const { data } of copies) assert.deepEqual(data().map(([n]) => n), range(1, last));
    assert.equal(slow.connection === holder.connection, last === 20, "the second time, it takes a connection of its own");
  }
  assert.equal(breaks(holder), 0);
});
