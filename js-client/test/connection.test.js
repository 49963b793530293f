import assert from "node:assert/strict";
import { test } from "node:test";
import { fakeClient, fakePage, HOUR, message, MINUTE, SECOND } from "./support/fake.js";

const HINTS = ["offline", "online", "pagehide", "pageshow", "visibilitychange"];

test("timers that fire once a minute cause no reconnect", async (t) => {
  const { client, clock, sockets, accept } = fakeClient(t);
  const seen = [];
  client.subscribe("/a", ({ data }) => seen.push(data));
  const socket = await accept();

  // Frames arrive on time in a hidden tab; only the timers are late.
  for (let seq = 1; seq <= 120; seq++) {
    clock.setSystemTime(Date.now() + 20 * SECOND);
    if (seq % 3 === 0) await clock.nextAsync();
    socket.feed(message("update", "/a", seq));
  }
  assert.equal(sockets.length, 1);
  assert.deepEqual(seen, Array.from({ length: 120 }, (_, i) => i + 1));
});

test("after sleep the status leaves open at the first tick, and the replay starts at the cursor", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const subscription = client.subscribe("/a", () => {});
  (await accept()).feed({ op: "subscribed", cursor: "c0" }, { op: "synced", full: true }, message("update", "/a", 7));

  clock.setSystemTime(Date.now() + HOUR);
  await clock.nextAsync();
  assert.equal(client.status.state, "waiting");
  assert.equal(subscription.status.state, "waiting");
  assert.equal((await accept()).frames("subscribe")[0].cursor, "c7");
});

test("a clock that is set back does not hide a dead connection", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  client.resume();
  const socket = await accept();
  clock.setSystemTime(Date.now() - HOUR);
  await clock.tickAsync(12 * SECOND);
  assert.ok(socket.closed);
});

test("a silent socket that never closes is replaced, and what it says later is ignored", async (t) => {
  const { client, accept } = fakeClient(t);
  const seen = [];
  client.subscribe("/a", ({ data }) => seen.push(data));
  const old = await accept();
  const fresh = await accept();
  assert.ok(fresh.createdAt - old.createdAt >= 35 * SECOND);

  old.feed(message("update", "/a", 1));
  old.drop();
  fresh.feed(message("update", "/a", 2));
  assert.deepEqual(seen, [2]);
  assert.equal(client.status.state, "open");
});

test("of five late handshakes one socket survives", async (t) => {
  const { client, sockets, nextSocket } = fakeClient(t);
  client.subscribe("/a", () => {});
  while (sockets.length < 5) await nextSocket();
  for (const socket of sockets) socket.accept();
  assert.deepEqual(sockets.map((socket) => socket.closed), [true, true, true, true, false]);
  assert.deepEqual(sockets.map((socket) => socket.sent.length), [0, 0, 0, 0, 2]);
});

for (const hint of HINTS) {
  test(`${hint} prompts a probe and never stops the retries`, async (t) => {
    const fire = fakePage(t);
    const { client, clock, sockets, accept, nextSocket } = fakeClient(t);
    client.resume();
    const socket = await accept();

    fire(hint);
    assert.equal(socket.frames("ping").length, 1);
    socket.receive({ op: "pong" });
    await clock.tickAsync(15 * SECOND);
    assert.equal(client.status.state, "open");

    fire(hint);
    await clock.tickAsync(10 * SECOND);
    assert.equal(client.status.state, "waiting");

    fire(hint);
    await clock.tickAsync(0);
    assert.equal(sockets.length, 2);
    (await nextSocket()).drop();
    await accept();
    assert.equal(client.status.state, "open");
  });
}

for (const [state, reach] of Object.entries({
  "waiting for a token": () => {},
  connecting: ({ nextSocket }) => nextSocket(),
  open: ({ accept }) => accept(),
  waiting: async ({ nextSocket }) => (await nextSocket()).drop(),
})) {
  test(`closed while ${state}, nothing reopens and no timer is left`, async (t) => {
    const fire = fakePage(t);
    const fake = fakeClient(t, { token: () => "token" });
    const subscription = fake.client.subscribe("/a", () => {});
    await reach(fake);
    const count = fake.sockets.length;

    fake.client.close();
    HINTS.forEach(fire);
    fake.client.resume();
    await fake.clock.tickAsync(0);
    assert.equal(fake.clock.countTimers(), 0);
    assert.equal(fake.sockets.length, count);
    assert.ok(fake.sockets.every((socket) => socket.closed));
    assert.deepEqual(subscription.status, { state: "closed" });
    assert.deepEqual(fake.errors, []);
  });
}

for (const state of ["connecting", "open", "waiting"]) {
  test(`a listener may close the client on ${state}`, async (t) => {
    const { client, clock, sockets } = fakeClient(t, { onSocket: (socket) => socket.accept().drop() });
    client.watch((status) => status.state === state && client.close());
    client.resume();
    await clock.tickAsync(0);
    assert.equal(client.status.state, "closed");
    assert.equal(clock.countTimers(), 0);
    assert.ok(sockets.every((socket) => socket.closed));
  });
}

for (const code of [1000, 1001, 1006, 1012, 1013]) {
  test(`close code ${code} ends in recovery`, async (t) => {
    const { client, accept } = fakeClient(t);
    client.subscribe("/a", () => {});
    (await accept()).drop(code);
    assert.equal((await accept()).frames("subscribe").length, 1);
  });
}

test("protocol misuse is not retried", async (t) => {
  const { client, errors, accept } = fakeClient(t);
  client.resume();
  (await accept()).drop(4000, "bad_request");
  assert.equal(client.status.state, "closed");
  assert.deepEqual(errors.map(({ code }) => code), ["bad_request"]);
});

test("unknown frames are ignored, and something that is no frame is a break", async (t) => {
  const { client, accept } = fakeClient(t);
  client.subscribe("/a", () => {});
  const socket = await accept();
  socket.receive({ op: "novelty" });
  socket.feed({ op: "novelty", cursor: "c9" });
  assert.equal(client.status.state, "open");

  socket.onmessage({ data: "<html>" });
  assert.match(client.status.error.message, /not a Tidegate frame/);
  assert.equal((await accept()).frames("subscribe")[0].cursor, "c9");
});

test("an hour's outage ends in recovery", async (t) => {
  let up = false;
  const { client, clock, statuses } = fakeClient(t, { onSocket: (socket) => (up ? socket.accept() : socket.drop()) });
  client.resume();
  await clock.tickAsync(HOUR);
  up = true;
  await clock.tickAsync(15 * SECOND);
  assert.equal(client.status.state, "open");
  assert.ok(statuses.every(({ delayMs = 0 }) => delayMs <= 15 * SECOND));
});

test("delays grow against a server that accepts and closes at once, and start over after a stable connection", async (t) => {
  t.mock.method(Math, "random", () => 0.375);
  const { client, clock, statuses, accept } = fakeClient(t);
  client.resume();
  for (let i = 0; i < 6; i++) (await accept()).drop(1000);
  const socket = await accept();
  await clock.tickAsync(6 * SECOND);
  socket.drop();
  assert.deepEqual(statuses.flatMap(({ delayMs }) => delayMs ?? []), [500, 1000, 2000, 4000, 7500, 7500, 500]);
});

test("first retries are spread out, within a second", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  client.resume();
  const tenths = new Set();
  for (let i = 0; i < 200; i++) {
    const socket = await accept();
    clock.tick(5 * SECOND);
    socket.drop(1012);
    tenths.add(Math.floor(client.status.delayMs / 100));
  }
  assert.deepEqual([...tenths].sort(), [2, 3, 4, 5, 6, 7, 8, 9]);
});

test("pause drops the connection until resume, whatever else happens", async (t) => {
  const fire = fakePage(t);
  const { client, clock, sockets, accept } = fakeClient(t);
  client.subscribe("/a", () => {});
  (await accept()).feed({ op: "subscribed", cursor: "c3" });

  client.pause();
  client.subscribe("/b", () => {});
  fire("online");
  await clock.tickAsync(MINUTE);
  assert.deepEqual(sockets.map((socket) => socket.closed), [true]);

  client.resume();
  assert.deepEqual((await accept()).frames("subscribe").map(({ cursor }) => cursor), ["c3", undefined]);
});
