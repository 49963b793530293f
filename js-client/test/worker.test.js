// Workers on fake timers, where a test plays the server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as turn } from "node:timers/promises";
import { fakeClient, SECOND } from "./support/fake.js";

/** Starts a worker whose handlers end when the test says so. */
async function start(t, options, firstJoin) {
  const fake = fakeClient(t);
  const runs = [];
  const worker = fake.client.consume("jobs", (message) => new Promise((resolve, reject) => runs.push({ message, resolve, reject })), options);
  while (fake.client.status.state === "idle") await turn();

  async function connect(joined) {
    const socket = await fake.accept({ heartbeat_ms: 3600 * SECOND });
    await turn();
    const id = socket.frames("consume")[0]?.id;
    const send = (frame) => (socket.receive(frame), turn());
    if (id) await send({ op: "subscribed", id, ack_timeout_ms: 3 * SECOND, ...joined });
    return Object.assign(socket, {
      end: (error) => send({ op: "error", id, message: "no", ...error }),
      paused: () => send({ op: "paused", id }),
      dropped: (count, dropped) => send({ op: "dropped", id, count, dropped }),
      deliver: (message_id, receipt, fields) => send({ op: "message", id, type: "consumed", message_id, receipt, subject: "/a", ...fields, data: 1 }),
      reply: (op, frame) => send({ op: "ok", ref: socket.frames(op).at(-1).ref, ...frame }),
      receipts: (op) => socket.frames(op).map(({ receipt }) => receipt),
    });
  }
  return { ...fake, worker, runs, connect, socket: await connect(firstJoin) };
}

test("a slow handler is extended under its latest receipt, until its ack is confirmed", async (t) => {
  const { socket, runs, clock } = await start(t, { concurrency: 3 });
  assert.equal(socket.frames("consume")[0].max_in_flight, 3);
  await socket.deliver("m", "r1");
  await clock.tickAsync(2 * SECOND);
  await socket.deliver("m", "r2");
  await clock.tickAsync(SECOND);
  runs[0].resolve();
  await turn();
  await socket.reply("ack");
  await clock.tickAsync(10 * SECOND);
  assert.deepEqual([runs.length, socket.receipts("extend"), socket.receipts("ack")], [1, ["r1", "r1", "r2"], ["r2"]]);
});

test("an ack is repeated after a passing error, and ahead of the consume on a new connection", async (t) => {
  const { socket, runs, clock, connect } = await start(t);
  await socket.deliver("m", "r1");
  runs[0].resolve();
  await turn();
  await socket.reply("ack", { op: "error", code: "unavailable", retry: true, retry_after_ms: 100 });
  await clock.tickAsync(200);
  assert.deepEqual(socket.receipts("ack"), ["r1", "r1"]);
  socket.drop();
  const next = await connect();
  assert.deepEqual(next.sent.map(({ op }) => op), ["connect", "ack", "consume"]);
  await next.deliver("m", "r2");
  await next.reply("ack");
  assert.equal(runs.length, 1);
});

for (const code of ["rate_limited", "overloaded"]) {
  test(`a consume, an extend and each verdict are repeated when ${code} says`, async (t) => {
    t.mock.method(Math, "random", () => 0);
    const { socket, runs, clock, errors } = await start(t, { concurrency: 2 });
    const error = { op: "error", code, retry: true, retry_after_ms: 70 };
    const repeats = async (op, refuse = () => socket.reply(op, error)) => {
      const before = socket.frames(op).length;
      await refuse();
      await clock.tickAsync(69);
      assert.equal(socket.frames(op).length, before, op);
      await clock.tickAsync(1);
      assert.equal(socket.frames(op).length, before + 1, op);
    };
    await socket.deliver("m", "r1");
    await clock.tickAsync(SECOND);
    await repeats("extend");
    runs[0].resolve();
    await turn();
    await repeats("ack");
    await socket.reply("ack");
    await socket.reply("extend", error); // too late: the message is settled
    await clock.tickAsync(10 * SECOND);
    assert.equal(socket.frames("extend").length, 2);

    await socket.deliver("n", "r2");
    runs[1].reject(new Error("no"));
    await turn();
    await repeats("nack");
    await socket.reply("nack");
    await repeats("consume", () => socket.end(error));
    assert.deepEqual(errors.filter((e) => e.code === code), []);
  });
}

test("an ack without room for its publishes is reported once, and repeated ever more slowly while it is extended", async (t) => {
  t.mock.method(Math, "random", () => 0);
  const { socket, runs, clock, errors } = await start(t);
  await socket.deliver("m", "r1");
  runs[0].resolve();
  await turn();
  for (const [i, seconds] of [5, 10, 20, 20].entries()) {
    await socket.reply("ack", { op: "error", code: "storage_full", message: "no room", retry: true, retry_after_ms: 5 * SECOND });
    await clock.tickAsync(seconds * SECOND - 1);
    assert.equal(socket.frames("ack").length, i + 1);
    await clock.tickAsync(1);
    assert.equal(socket.frames("ack").length, i + 2);
  }
  assert.deepEqual([socket.frames("extend").length, socket.frames("nack"), errors.map(({ code }) => code)], [55, [], ["storage_full"]]);
});

test("each drop is announced once, whether by a notice, by the total at a reconnect, or by both", async (t) => {
  const heard = [];
  const { socket, connect } = await start(t, { onDropped: ({ count, total }) => heard.push([count, total]) }, { dropped: 10 });
  let current = socket;
  const rejoin = async (dropped) => (current.drop(), (current = await connect({ dropped })));
  await current.dropped(3, 10); // the other seven are old news
  await rejoin(10);
  await rejoin(14);
  await current.dropped(4, 14);
  await rejoin(15);
  await current.dropped(3, 17);
  await rejoin(undefined); // the consumer was made anew
  await current.dropped(2, 2);
  assert.deepEqual(heard, [[3, 10], [4, 14], [1, 15], [2, 17], [2, 2]]);
});

test("a delivery that overtakes the confirmation of a nack is the next attempt", async (t) => {
  const { socket, runs } = await start(t);
  await socket.deliver("m", "r1");
  runs[0].reject(new Error("x".repeat(1 << 20)));
  await turn();
  assert.equal(socket.frames("nack")[0].error.length, 512);
  await socket.deliver("m", "r2");
  await socket.reply("nack");
  assert.deepEqual(runs.map(({ message }) => message.receipt), ["r1", "r2"]);
});

test("a message waits for a handler of an earlier connection, and is not run if it expires meanwhile", async (t) => {
  const { socket, runs, clock, connect } = await start(t);
  await socket.deliver("a", "r1");
  socket.drop();
  const next = await connect();
  await next.deliver("b", "r2", { expires_at: Date.now() + SECOND });
  await clock.tickAsync(SECOND);
  assert.ok(next.receipts("extend").includes("r2"));
  runs[0].resolve();
  await turn();
  assert.deepEqual([runs.length, next.receipts("nack")], [1, ["r2"]]);
});

test("a drain pauses, runs what was on its way, and unsubscribes after the last confirmation", async (t) => {
  const stop = new AbortController();
  const { socket, runs, worker } = await start(t, { signal: stop.signal, concurrency: 2 });
  await socket.deliver("a", "r1");
  stop.abort();
  runs[0].resolve();
  await turn();
  await socket.reply("ack");
  await socket.deliver("b", "r2");
  await socket.paused();
  runs[1].resolve();
  await turn();
  assert.deepEqual([worker.status.state, socket.frames("unsubscribe")], ["draining", []]);
  await socket.reply("ack");
  await worker.close();
  assert.deepEqual(socket.sent.slice(-4).map(({ op }) => op), ["pause", "ack", "ack", "unsubscribe"]);
});

test("a drain takes no messages on a new connection, and closing the client ends it", async (t) => {
  const { socket, runs, worker, connect, client, clock } = await start(t);
  await socket.deliver("a", "r1");
  const closed = worker.close();
  socket.drop();
  runs[0].resolve();
  assert.deepEqual((await connect()).sent.map(({ op }) => op), ["connect", "ack"]);
  client.close();
  await closed;
  assert.deepEqual([worker.status.state, clock.countTimers()], ["closed", 0]);
});

test("a passing refusal of the worker is retried", async (t) => {
  const { socket, worker, clock } = await start(t);
  await socket.end({ code: "unavailable", retry: true });
  assert.equal(worker.status.state, "waiting");
  await clock.tickAsync(2 * SECOND);
  assert.equal(socket.frames("consume").length, 2);
});

test("a store that cannot be read nacks, and one that cannot be written still acks", async (t) => {
  const processed = { has: (id) => id === "a" && assert.fail("no disk"), add: () => Promise.reject(new Error("full")) };
  const { socket, runs, errors } = await start(t, { processed });
  await socket.deliver("a", "r1");
  await socket.deliver("b", "r2");
  runs[0].resolve();
  await turn();
  assert.deepEqual([socket.receipts("nack"), socket.receipts("ack")], [["r1"], ["r2"]]);
  assert.deepEqual(errors.map(({ code }) => code), ["processed_store_failed", "processed_store_failed"]);
});

test("a worker that is closed before it has loaded opens nothing, and only a late one is an error", async (t) => {
  const { client, sockets, errors } = fakeClient(t);
  await client.consume("jobs", () => {}).close();
  await client.consume("jobs", () => {}, { signal: AbortSignal.abort() }).close();
  const early = client.consume("jobs", () => {});
  client.close();
  const late = client.consume("jobs", () => {});
  while ([early, late].some(({ status }) => status.state !== "closed")) await turn();
  assert.deepEqual([sockets, early.status.error, errors.map(({ code }) => code)], [[], undefined, ["closed"]]);
});
