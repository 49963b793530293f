// Workers of the real server.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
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
    pending: async () => (await server.api("GET", `${path}/pending`)).pending,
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
    await reaches("in_flight", 1); // messages that were lost together come again one at a time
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

test("a job that kills workers with eight in hand buries no other", async (t) => {
  const { connect, name, send, counts } = await setUp(t);
  for (const data of ["poison", ...range(1, 49)]) await send(data);
  const done = new Set();
  const hands = [];
  let alive = false;
  function boot() {
    const { client, sockets } = connect();
    let running = 0;
    alive = true;
    client.consume(name, async ({ data }) => {
      running++;
      await until(() => hands.length || (data === "poison" && running === 8));
      if (data !== "poison") return done.add(data);
      hands.push(running);
      sockets[0].terminate();
      client.close();
      alive = false;
    }, { concurrency: 8 });
  }
  await until(async () => {
    if (!alive) boot();
    const { acked, dead_letters } = await counts();
    return acked + dead_letters === 50;
  });
  const { dead_letters: dead } = await shared.api("GET", `/v1/consumers/${name}/dead-letters`);
  assert.deepEqual([hands[0], done.size, dead.map(({ message }) => message.data)], [8, 49, ["poison"]]);
});

for (const concurrency of [1, 4]) {
  test(`with a concurrency of ${concurrency}, a backlog that outlasts the timeout is delivered once`, async (t) => {
    const delivered = [];
    const note = ({ op, data }) => void (op === "message" && delivered.push(data));
    const { client, name, send, reaches } = await setUp(t, { ack_timeout_ms: 1000, cutAt: note });
    const jobs = range(1, 20 * concurrency);
    for (const n of jobs) await send(n);
    let most = 0;
    let finished = 0;
    client.consume(name, async () => {
      await sleep(100);
      most = Math.max(most, delivered.length - finished++);
    }, { concurrency });
    await reaches("acked", jobs.length);
    assert.deepEqual([delivered, most], [jobs, concurrency]);
  });
}

test("a postponed job comes again after its delay, at no cost of an attempt", async (t) => {
  const { client, name, send, reaches, errors } = await setUp(t, { max_attempts: 1 });
  const runs = [];
  await send(1);
  client.consume(name, ({ attempt }, { postpone }) => {
    runs.push({ attempt, time: Date.now() });
    if (runs.length === 1) postpone(199.5);
    if (runs.length === 2) assert.throws(() => postpone(-5), { code: "postponed" });
  });
  await reaches("acked", 1);
  assert.deepEqual([runs.map(({ attempt }) => attempt), errors], [[1, 1, 1], []]);
  assert.ok(runs[1].time - runs[0].time >= 200);
});

test("a postponement that is no number, or too long, is a failure", async (t) => {
  const { client, name, send, reaches, dead } = await setUp(t, { max_attempts: 1 });
  for (const delay of ["5s", 1e12]) await send(delay);
  client.consume(name, ({ data }, { postpone }) => postpone(data));
  await reaches("dead_letters", 2);
  const [[, , notNumber], [, , tooLong]] = await dead();
  assert.match(notNumber, /number of milliseconds/);
  assert.match(tooLong, /delay_ms/);
});

test("a publish can be delayed in each form, in an ack too", async (t) => {
  const { client, name, send, reaches } = await setUp(t);
  const later = await setUp(t, { subject: `/out/${name}` });
  const [subject, time] = [`/out/${name}`, Date.now() + 3_600_000];
  await client.publishBatch([time, new Date(time), new Date(time).toISOString()].map((deliver_at) => ({ subject, data: 1, deliver_at })));
  await send(1);
  client.consume(name, (_, { ackWith }) => ackWith([{ subject, data: 2, delay_ms: 7_200_000 }]));
  await reaches("acked", 1);
  const pending = await later.pending();
  assert.deepEqual(pending.map(({ state }) => state), Array(4).fill("delayed"));
  assert.deepEqual(pending.slice(0, 3).map(({ until }) => until), [time, time, time]);
  assert.ok(pending[3].until >= time + 3_600_000 && pending[3].until <= Date.now() + 7_200_000);
  await assert.rejects(client.publish(subject, 1, { delay_ms: 1, deliver_at: time }), { code: "bad_request" });
});

test("the repeat of a delayed publish does not move its time", async (t) => {
  let takenBy;
  const cutAt = ({ op }) => op === "published" && !takenBy && (takenBy = Date.now());
  const { pending } = await setUp(t, { subject: "/out/repeated" });
  const { client } = realClient(t, shared, { cutAt, retryMs: 200, maxRetryMs: 200 });
  const { duplicate } = await client.publish("/out/repeated", 1, { delay_ms: 3_600_000 });
  const [only, ...others] = await pending();
  assert.deepEqual([duplicate, only.state, others], [true, "delayed", []]);
  assert.ok(only.until <= takenBy + 3_600_000);
});

test("a publish for a full consumer rejects with its name, and holds up no other", async (t) => {
  const { client, name } = await setUp(t, { subject: "/out/tiny", max_bytes: 1 });
  const [before, refused, after] = await Promise.allSettled(["a", "tiny", "b"].map((last) => client.publish(`/out/${last}`, 1, { timeoutMs: 4000 })));
  assert.deepEqual([before.status, refused.reason.code, after.status], ["fulfilled", "storage_full", "fulfilled"]);
  assert.match(refused.reason.message, new RegExp(`^the consumer "${name}"`));
});

test("a job whose result meets a full consumer is kept past its timeout, and acknowledged when there is room", async (t) => {
  const { client, name, send, reaches, errors, outputs } = await setUp(t, { max_attempts: 1, ack_timeout_ms: 2000 });
  const subject = `/out/${name}`;
  const full = await setUp(t, { subject, max_bytes: 1 });
  let runs = 0;
  await send(1);
  client.consume(name, (_, { ackWith }) => ackWith([{ subject, data: ++runs }]));
  await until(() => errors.length);
  await shared.api("PUT", `/v1/consumers/${full.name}`, { subject });
  await sleep(3000); // the server asks for five seconds before a retry
  assert.equal((await shared.api("GET", `/v1/consumers/${name}`)).in_flight, 1);
  await reaches("acked", 1);
  assert.deepEqual([runs, await outputs(), errors.map(({ code }) => code)], [1, [1], ["storage_full"]]);
  assert.match(errors[0].message, new RegExp(`"${full.name}"`));
});

test("a worker hears of drops from before it came, and of those whose notice a break has lost", async (t) => {
  const { client, name, send, counts, reaches, sockets } = await setUp(t, { max_bytes: 400, when_full: "drop", cutAt: nth(2, ({ op }) => op === "dropped") });
  /** Publishes more than fits, and returns the total of drops once the rest does. */
  async function overfill() {
    for (const n of range(1, 5)) await send(n);
    await until(async () => (await counts()).bytes <= 400);
    return (await counts()).dropped;
  }
  const release = gate();
  const heard = [];
  const first = await overfill();
  client.consume(name, () => release, { onDropped: (dropped) => heard.push(dropped) });
  await reaches("in_flight", 1);
  const total = await overfill();
  release.open();
  await until(() => heard.at(-1)?.total === total);
  assert.deepEqual([heard, sockets.length], [[{ count: first, total: first }, { count: total - first, total }], 2]);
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
