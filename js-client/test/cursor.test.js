// Who has which stored cursor, against the real server. The tests of tabs are in web/test.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { ownServer, realClient, record, until } from "./support/real.js";
import { freePort, mintToken, startServer } from "./support/server.js";

let server;
before(async () => (server = await startServer()));
after(() => server.stop());

function mapStore(stored = new Map()) {
  return { getItem: (key) => stored.get(key), setItem: (key, cursor) => stored.set(key, cursor) };
}

/** Opens a live subscription on a client of its own. */
async function open(t, subject, cursorStore, { at = server, client: clientOptions, ...options } = {}) {
  const { client } = realClient(t, at, clientOptions);
  const feed = record(client, subject, { cursorStore, snapshot: "none", ...options });
  await feed.live();
  return { ...feed, client };
}

async function visit(t, ...args) {
  const feed = await open(t, ...args);
  feed.client.close();
  return [...feed.resyncs(), ...feed.data()];
}

for (const [kind, other] of Object.entries({
  user: async () => ({ client: { token: mintToken({ sub: "bob" }) } }),
  server: async (t) => ({ at: await ownServer(t) }),
  "choice of snapshots": async () => ({ snapshot: "all" }),
})) {
  test(`another ${kind} does not move a stored cursor`, async (t) => {
    const [store, subject] = [mapStore(), `/${kind}`];
    await visit(t, subject, store);
    await server.publish(subject, 1);
    await visit(t, subject, store, await other(t));
    assert.deepEqual(await visit(t, subject, store), [1]);
  });
}

test("subscriptions that are alike and open together keep a cursor each", async (t) => {
  const store = mapStore();
  const first = await open(t, "/alike", store);
  const second = await open(t, "/alike", store);
  first.client.close();
  await server.publish("/alike", 1);
  await until(() => second.messages.length === 1);
  assert.deepEqual(await visit(t, "/alike", store), [1]);
});

test("a client whose token comes to name another user leaves the first one's cursor alone", async (t) => {
  const store = mapStore();
  let sub = "alice";
  const feed = await open(t, "/switch", store, { client: { token: () => mintToken({ sub, ttlMs: 2000 }) } });
  feed.client.pause();
  sub = "bob";
  await server.publish("/switch", 1);
  t.mock.timers.enable({ apis: ["Date"], now: Date.now() + 2000 }); // so that it asks for a token
  feed.client.resume();
  await until(() => feed.client.status.session?.user === "bob");
  await feed.live();
  t.mock.timers.reset();
  feed.client.close();
  assert.deepEqual([feed.data(), await visit(t, "/switch", store)], [[], [1]]);
});

test("a stored cursor outlasts a change to the list of servers", async (t) => {
  const store = mapStore();
  await visit(t, "/listed", store);
  await server.publish("/listed", 1);
  assert.deepEqual(await visit(t, "/listed", store, { client: { urls: [`http://127.0.0.1:${await freePort()}`, `${server.url}/`] } }), [1]);
});

test("a cursor that version 0.1 stored under a cursorKey is taken over", async (t) => {
  const earlier = await open(t, "/earlier");
  const store = mapStore(new Map([['tidegate:mine:["/earlier"]', earlier.subscription.cursor]]));
  await server.publish("/earlier", 1);
  assert.deepEqual(await visit(t, "/earlier", store, { cursorKey: "mine" }), [1]);
});

for (const [kind, fail] of Object.entries({
  handler: (client, options) => client.subscribe("/failed/handler", async ({ data }) => assert.notEqual(data, 2), options),
  loop(client, options) {
    const messages = client.subscribe("/failed/loop", options);
    assert.rejects(async () => {
      for await (const { data } of messages) assert.notEqual(data, 2);
    });
    return messages;
  },
})) {
  test(`the message that a ${kind} failed on comes again from the stored cursor`, async (t) => {
    const cursorStore = mapStore();
    const subscription = fail(realClient(t, server).client, { cursorStore, snapshot: "none" });
    await until(() => subscription.status.state === "live");
    for (const n of [1, 2, 3]) await server.publish(`/failed/${kind}`, n);
    await until(() => subscription.status.state === "closed");
    assert.deepEqual(await visit(t, `/failed/${kind}`, cursorStore), [2, 3]);
  });
}
