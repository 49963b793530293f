// Workers of the real server.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { nth, ownServer, range, realClient, until } from "./support/real.js";
import { mintToken, startServer } from "./support/server.js";

let shared;
let count = 0;
before(async () => (shared = await startServer()));
after(() => shared.stop());

/** Defines a consumer, and makes a client that may work for it and publish below /out. */
async function setUp(t, { server = shared, cutAt, ...settings } = {}) {
  const name = `c${++count}`;
  const path = `/v1/consumers/${name}`;
  await server.api("PUT", path, { subject: `/${name}/*`, backoff: { initial_ms: 1, max_ms: 1 }, ...settings });
  const token = () => mintToken({ permissions: { consume: [name], publish: ["/out/**"] } });
  const connect = () => realClient(t, server, { token, cutAt });
  return {
    ...connect(),
    name,
    connect,
    send: (data) => server.publish(`/${name}/in`, data),
    counts: () => server.api("GET", path),
    reaches: (field, n) => until(async () => (await server.api("GET", path))[field] === n),
    dead: async () => (await server.api("GET", `${path}/dead-letters`)).dead_letters.map(({ attempts, reason, error }) => [attempts, reason, error]),
    outputs: async () => (await server.api("GET", `/v1/history/out/${name}`)).messages.map(({ data }) => data),
  };
}

function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}

test("resolving acks, throwing nacks with the error's text, and reject kills at once", async (t) => {
  const { client, name, send, reaches, dead, errors, outputs } = await setUp(t, { max_attempts: 2 });
  const lookalike = [{ subject: `/out/${name}`, data: 1 }];
  const handlers = {
    fine: () => ({ publish: lookalike }),
    list: () => lookalike,
    throws: () => Promise.reject(new Error("card declined")),
    odd: () => Promise.reject(Object.create(null)),
    rejects: ({ reject }) => reject("no such account"),
    swallows: ({ reject }) => assert.throws(() => reject(new Error("still rejected"))),
    forgets: ({ ackWith }) => void ackWith(lookalike),
  };
  for (const kind of Object.keys(handlers)) await send(kind);
  client.consume(name, ({ data }, outcomes) => handlers[data](outcomes));
  await reaches("dead_letters", 5);
  await reaches("acked", 2);
  assert.deepEqual(await dead(), [
    [2, "max_attempts", "card declined"],
    [2, "max_attempts", "an error without text"],
    [1, "rejected", "no such account"],
    [1, "rejected", "still rejected"],
    [2, "max_attempts", "the handler must return the result of ackWith"],
  ]);
  assert.deepEqual(await outputs(), []);
  assert.deepEqual(errors.map(({ code }) => code), Array(6).fill("handler_failed"));
});

test("publishes go with the ack once, though its confirmation is lost", async (t) => {
  const { client, name, send, outputs, sockets } = await setUp(t, { cutAt: nth(1, ({ op, results }) => op === "ok" && results) });
  const processed = new Set();
  await send(21);
  client.consume(name, ({ data }, { ackWith }) => ackWith([{ subject: `/out/${name}`, data: data * 2 }]), { processed });
  await until(() => processed.size);
  assert.equal(sockets.length, 2);
  assert.deepEqual(await outputs(), [42]);
});

test("publishes that are refused become a nack, and the message does not count as processed", async (t) => {
  const { client, name, send, reaches, dead, errors } = await setUp(t, { max_attempts: 2 });
  const processed = new Set();
  await send(1);
  client.consume(name, (_, { ackWith }) => ackWith([{ subject: "/secret", data: 1 }]), { processed });
  await reaches("dead_letters", 1);
  assert.deepEqual(await dead(), [[2, "max_attempts", errors[1].message]]);
  assert.equal(errors[1].code, "forbidden");
  assert.equal(processed.size, 0);
});

test("a server killed between handler and ack costs no second run", async (t) => {
  const server = await ownServer(t);
  const { client, name, send, counts, outputs } = await setUp(t, { server });
  const killed = gate();
  let runs = 0;
  await send(1);
  const worker = client.consume(name, async (_, { ackWith }) => {
    runs++;
    killed.open(await server.kill());
    return ackWith([{ subject: `/out/${name}`, data: "once" }]);
  });
  await killed;
  await until(() => worker.status.state === "waiting");
  await server.start();
  await until(() => worker.status.state === "live");
  await worker.close();
  assert.deepEqual([runs, (await counts()).acked, await outputs()], [1, 1, ["once"]]);
});

test("another worker with the same store acks what a dead one had processed", async (t) => {
  const { client, connect, name, send, reaches } = await setUp(t);
  const ids = new Set();
  const processed = { has: async (id) => ids.has(id), add: async (id) => (ids.add(id), client.close()) };
  let runs = 0;
  await send(1);
  client.consume(name, () => runs++, { processed });
  await until(() => ids.size);
  connect().client.consume(name, () => runs++, { processed });
  await reaches("acked", 1);
  assert.equal(runs, 1);
});

test("across reconnects, handlers keep to the concurrency and no message runs twice", async (t) => {
  const { client, name, send, reaches, sockets } = await setUp(t, { max_attempts: 100 });
  const release = gate();
  const started = [];
  for (const n of range(1, 6)) await send(n);
  const worker = client.consume(name, ({ data }) => (started.push(data), release), { concurrency: 2 });
  await until(() => started.length === 2);
  for (const n of range(2, 4)) {
    sockets.at(-1).terminate();
    await until(() => sockets.length === n && worker.status.state === "live");
    await reaches("in_flight", 2);
  }
  assert.deepEqual(started, [1, 2]);
  release.open();
  await reaches("acked", 6);
  assert.deepEqual(started.toSorted(), range(1, 6));
});

test("close finishes and confirms what is under way, and costs the rest no attempt", async (t) => {
  const { client, name, send, counts, reaches } = await setUp(t, { max_attempts: 1 });
  const release = gate();
  const started = [];
  const states = [];
  for (const n of range(1, 5)) await send(n);
  const worker = client.consume(name, ({ data }) => (started.push(data), release), { concurrency: 2, onStatus: ({ state }) => states.push(state) });
  await until(() => started.length === 2);
  const closed = worker.close();
  release.open();
  await closed;
  assert.equal((await counts()).acked, 2);
  await reaches("pending", 3);
  assert.deepEqual([started, states], [[1, 2], ["live", "draining", "closed"]]);
});

test("a replaced worker still answers for its handler, and does not come back", async (t) => {
  const { client, connect, name, send, reaches, sockets, errors } = await setUp(t, { exclusive: true });
  const [running, release] = [gate(), gate()];
  await send(1);
  const old = client.consume(name, () => (running.open(), release));
  await running;
  const newer = connect().client.consume(name, () => gate());
  await until(() => old.status.state === "closed");
  sockets[0].terminate();
  release.open();
  await reaches("acked", 1);
  await old.close();
  assert.deepEqual([old.status.error.code, errors.length, newer.status.state], ["replaced", 1, "live"]);
});

test("a worker without a grant is denied, and one without a consumer is closed", async (t) => {
  const { client, name } = await setUp(t);
  await shared.api("DELETE", `/v1/consumers/${name}`);
  const workers = [client.consume("other", () => {}), client.consume(name, () => {})];
  await until(() => workers.every(({ status }) => status.error));
  assert.deepEqual(workers.map(({ status }) => [status.state, status.error.code]), [["denied", "forbidden"], ["closed", "not_found"]]);
});

test("the server takes priority, and expires_at in each of its forms", async (t) => {
  const { client } = realClient(t, shared);
  const time = Date.now() + 3_600_000;
  const forms = [time, new Date(time), new Date(time).toISOString()];
  await client.publishBatch(forms.map((expires_at, i) => ({ subject: `/expiry/${i}`, data: i, expires_at })));
  await assert.rejects(client.publish("/expiry/late", 1, { expires_at: 1 }), { code: "expired" });
  const view = client.view("/expiry/*", { priority: "high" });
  await until(() => view.status.state === "live");
  assert.deepEqual([...view.messages.values()].map((message) => message.expires_at), [time, time, time]);
});
