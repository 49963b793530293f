import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { fakeClient, message } from "./support/fake.js";
import { range, record } from "./support/real.js";

const subscribed = { op: "subscribed", cursor: "c0" };
const synced = { op: "synced", full: true };
const standard = (type, data) => ({ op: "message", type, subject: "/a", qos: "standard", time: 5, data });

test("the status follows the catch-up, a resync, a slow spell and a break", async (t) => {
  const { client, accept } = fakeClient(t);
  const feed = record(client, "/a");
  const socket = await accept();
  socket.feed(subscribed, { op: "resync", reason: "history_trimmed" }, synced, { op: "behind" }, synced);
  socket.drop();
  feed.subscription.close();
  assert.deepEqual(feed.statuses, [
    { state: "catching_up", behind: false },
    { state: "resynced", reason: "history_trimmed" },
    { state: "live" },
    { state: "catching_up", behind: true },
    { state: "live" },
    { state: "waiting" },
    { state: "closed" },
  ]);
});

test("subscribe, close and subscribe in one tick leave one subscription", async (t) => {
  const { client, accept } = fakeClient(t);
  client.resume();
  const socket = await accept();
  const first = record(client, "/a");
  first.subscription.close();
  const second = record(client, "/a");

  for (const { id } of socket.frames("subscribe")) socket.receive({ id, ...message("snapshot", "/a", 1) });
  assert.deepEqual(socket.sent.slice(1).map(({ op, id }) => `${op} ${id}`), ["subscribe 1", "unsubscribe 1", "subscribe 2"]);
  assert.deepEqual([first.data(), second.data()], [[], [1]]);
});

for (const [kind, fail] of Object.entries({ throws: () => assert.fail("three"), rejects: () => Promise.reject(new Error("three")) })) {
  test(`a handler that ${kind} on message 3 of 10 ends its subscription, with the cursor before that message`, async (t) => {
    const { client, clock, errors, accept } = fakeClient(t);
    const seen = [];
    const statuses = [];
    const subscription = client.subscribe("/a", ({ data }) => (data === 3 ? fail() : seen.push(data)), { onStatus: (status) => statuses.push(status) });
    const socket = await accept();
    socket.feed(...range(1, 10).map((seq) => message("update", "/a", seq)), { op: "progress", cursor: "c20" });
    await clock.tickAsync(0);
    assert.deepEqual([seen, subscription.cursor, socket.frames("unsubscribe").length], [[1, 2], "c2", 1]);
    assert.deepEqual(errors.map(({ code, cause }) => [code, cause.message]), [["handler_failed", "three"]]);
    assert.deepEqual(statuses, [{ state: "closed", error: errors[0] }]);
  });

  test(`a view's listener that ${kind} is reported, and is given those subjects again`, async (t) => {
    const { client, clock, errors, accept } = fakeClient(t);
    const rounds = [];
    client.view("/*").watch((changed) => rounds.push([...changed]) === 1 && fail());
    const socket = await accept();
    for (const seq of range(1, 3)) {
      socket.feed(message("update", `/${seq}`, seq), { op: "round" });
      await clock.tickAsync(20);
    }
    assert.deepEqual(rounds, [["/1"], ["/1", "/2"], ["/3"]]);
    assert.deepEqual(errors.map(({ code }) => code), ["handler_failed"]);
  });

  test(`a status listener that ${kind} is reported, and costs no message`, async (t) => {
    const { client, clock, errors, accept } = fakeClient(t);
    const feed = record(client, "/a", { onStatus: fail });
    (await accept()).feed(subscribed, message("update", "/a", 1));
    await clock.tickAsync(0);
    assert.deepEqual([feed.data(), errors.map(({ code }) => code)], [[1], ["handler_failed"]]);
  });
}

test("an async handler gets one message at a time, and the cursor waits for it", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const finish = [];
  const subscription = client.subscribe("/a", () => new Promise((resolve) => finish.push(resolve)));
  (await accept()).feed(subscribed, message("update", "/a", 1), message("update", "/a", 2), { op: "progress", cursor: "c9" });

  for (const [started, cursor] of [[1, "c0"], [2, "c1"], [2, "c9"]]) {
    await clock.tickAsync(0);
    assert.deepEqual([finish.length, subscription.cursor], [started, cursor]);
    finish.at(-1)();
  }
});

test("a snapshot is dropped only if it is the very message already seen", async (t) => {
  const { client, accept } = fakeClient(t);
  const feed = record(client, "/*");
  const socket = await accept();
  socket.feed(standard("update", "one"), standard("snapshot", "one"), standard("snapshot", "same millisecond"));
  socket.feed(message("update", "/b", 1), message("snapshot", "/b", 1), message("snapshot", "/b", 1, { time: 9, data: "new store" }));
  socket.feed(message("update", "/b", 2, { retained: false }), message("snapshot", "/b", 1, { time: 9, data: "new store" }));
  socket.feed({ ...standard("snapshot", "same millisecond"), time: 6 });
  assert.deepEqual(feed.data(), ["one", "same millisecond", 1, "new store", 2, "same millisecond"]);
});

test("a full sync deletes what it did not mention since its resync, and a partial one nothing", async (t) => {
  const { client, accept } = fakeClient(t);
  const feed = record(client, "/*");
  const socket = await accept();
  socket.feed(subscribed, message("snapshot", "/a", 1), message("snapshot", "/b", 2), synced);
  socket.feed({ op: "behind" }, { op: "synced", full: false });
  socket.feed({ op: "behind" }, message("recovered", "/c", 3), { op: "resync", reason: "history_trimmed" }, message("snapshot", "/a", 1), synced);
  socket.feed({ op: "behind" }, message("recovered", "/a", 4, { retained: false }), synced);
  assert.deepEqual(feed.data(), [1, 2, 3, "deleted /b", "deleted /c", 4, "deleted /a"]);
});

test("a refusal that may pass is retried from the cursor", async (t) => {
  const { client, clock, errors, accept } = fakeClient(t);
  record(client, "/a");
  const socket = await accept();
  socket.feed(message("recovered", "/a", 4), { op: "error", code: "unavailable", retry: true, retry_after_ms: 500 });
  await clock.tickAsync(499);
  assert.equal(socket.frames("subscribe").length, 1);
  await clock.tickAsync(501);
  assert.equal(socket.frames("subscribe")[1].cursor, "c4");
  assert.deepEqual(errors, []);
});

test("a signal closes a subscription, and is let go by one that ends otherwise", async (t) => {
  const { client, accept } = fakeClient(t);
  const controller = new AbortController();
  const { signal } = controller;
  record(client, "/never", { signal: AbortSignal.abort() });
  record(client, "/closed", { signal }).subscription.close();
  const feed = record(client, "/a", { signal });
  const socket = await accept();
  assert.equal(getEventListeners(signal, "abort").length, 1);

  controller.abort();
  socket.feed(message("update", "/a", 1));
  assert.deepEqual(socket.sent.slice(1).map(({ op }) => op), ["subscribe", "unsubscribe"]);
  assert.deepEqual(feed.data(), []);
});

test("a subscription of a closed client ends with an error", async (t) => {
  const { client, clock, errors } = fakeClient(t);
  client.close();
  const feed = record(client, "/a");
  await clock.tickAsync(0);
  assert.equal(feed.subscription.status.error.code, "closed");
  assert.equal(errors.length, 1);
});

test("a loop gets what came before an error, and then the error", async (t) => {
  const { client, errors, accept } = fakeClient(t);
  const messages = client.subscribe("/a");
  (await accept()).feed(message("update", "/a", 1), message("update", "/a", 2), { op: "error", code: "forbidden", message: "no" });
  const seen = [];
  await assert.rejects(async () => {
    for await (const { data } of messages) seen.push(data);
  }, { code: "forbidden" });
  assert.deepEqual([seen, errors], [[1, 2], []]);
});

test("leaving a loop unsubscribes, and aborting ends one that waits", async (t) => {
  const { client, accept } = fakeClient(t);
  const left = client.subscribe("/a");
  const socket = await accept();
  socket.feed(message("update", "/a", 1));
  for await (const { data } of left) if (data === 1) break;
  assert.equal(socket.frames("unsubscribe").length, 1);

  const controller = new AbortController();
  const next = client.subscribe("/a", { signal: controller.signal })[Symbol.asyncIterator]().next();
  controller.abort();
  assert.equal((await next).done, true);
});

test("an iterator that is given up unsubscribes, before its first message and while it waits for one", async (t) => {
  const { client, accept } = fakeClient(t);
  const [unread, waiting] = [client.subscribe("/a"), client.subscribe("/b")].map((messages) => messages[Symbol.asyncIterator]());
  const socket = await accept();
  const ends = [unread.return(), waiting.next(), waiting.return()];
  assert.equal(socket.frames("unsubscribe").length, 2);
  assert.deepEqual((await Promise.all(ends)).map(({ done }) => done), [true, true, true]);
});

/** Waits for the module of stored cursors, which no fake timer can hurry. */
async function loaded() {
  await import("../src/cursor.js");
  await new Promise(setImmediate);
}

test("a slow cursor store gets one write at a time, and ends on the latest", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const writes = [];
  const later = (value) => new Promise((resolve) => setTimeout(resolve, 100, value));
  record(client, "/a", { cursor: "given", cursorStore: { getItem: () => later("stored"), setItem: (_, cursor) => later(writes.push(cursor)) } });
  const socket = await accept();
  await loaded();
  await clock.tickAsync(100);
  assert.deepEqual(socket.frames("subscribe").map(({ cursor }) => cursor), ["stored"]);

  socket.feed(...range(1, 5).map((seq) => message("update", "/a", seq)));
  await clock.tickAsync(300);
  assert.deepEqual(writes, ["c1", "c5"]);
});

test("a cursor store that cannot write is reported once, and one that cannot read ends the subscription", async (t) => {
  const { client, clock, errors, accept } = fakeClient(t);
  const broken = () => assert.fail("quota");
  const unwritable = record(client, "/a", { cursorStore: { getItem: () => null, setItem: broken } });
  const socket = await accept();
  await loaded();
  socket.feed(message("update", "/a", 1), message("update", "/a", 2));
  const unreadable = record(client, "/a", { cursorStore: { getItem: broken, setItem: broken } });
  await loaded();
  await clock.tickAsync(0);
  assert.deepEqual(unwritable.data(), [1, 2]);
  assert.equal(unreadable.subscription.status.state, "closed");
  assert.deepEqual(errors.map(({ message }) => message), ["saving the cursor failed: quota", "reading the cursor failed: quota"]);
});

test("a view gathers its changes, and changes one map in place", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const view = client.view("/*");
  const { messages } = view;
  const rounds = [];
  view.watch((changed) => rounds.push(changed.size));
  const socket = await accept();
  socket.feed(subscribed, ...range(1, 10_000).map((i) => message("snapshot", `/${i}`, i)), synced);
  await clock.tickAsync(20);
  socket.feed(...range(1, 5000).map((i) => message("update", `/${i % 50}`, 10_000 + i)), message("update", "/event", 20_000, { retained: false }), { op: "round" });
  await clock.tickAsync(20);

  assert.deepEqual(rounds, [10_000, 50]);
  assert.equal(view.messages, messages);
  assert.deepEqual([messages.size, messages.get("/0").data], [10_001, 15_000]);
});
