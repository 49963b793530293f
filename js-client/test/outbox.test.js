import assert from "node:assert/strict";
import { test } from "node:test";
import { fakeClient, HOUR, MINUTE, SECOND } from "./support/fake.js";
import { range } from "./support/real.js";

const dataOf = (socket) => socket.frames("publish").map(({ messages }) => messages.map(({ data }) => data));
const outcome = (promise) => promise.then(() => "published", (error) => (error.name === "TidegateError" ? error.code : error.name));

test("a guaranteed publish is repeated with one key, which outlives its retries", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const published = client.publish("a", 1, { timeoutMs: 10 * MINUTE });
  const first = await accept();
  await clock.tickAsync(0);
  first.drop();
  const second = await accept();
  await clock.tickAsync(0);
  second.answer();

  const [[sent], [repeated]] = [first, second].map((socket) => socket.frames("publish")[0].messages);
  assert.deepEqual(repeated, sent);
  assert.ok(sent.idempotency_key);
  assert.ok(sent.idempotency_ttl_ms > 10 * MINUTE);
  assert.deepEqual(await published, { subject: "/a" });
});

test("nothing overtakes a publish that has to be retried", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const published = [client.publish("/a", 1)];
  const socket = await accept();
  await clock.tickAsync(0);
  published.push(client.publish("/a", 2, { qos: "standard" }));
  await clock.tickAsync(0);
  socket.answer({ code: "storage_full", retry: true, retry_after_ms: 5 * SECOND });
  published.push(client.publish("/a", 3));
  await clock.tickAsync(5 * SECOND - 1);
  assert.deepEqual(dataOf(socket), [[1]]);

  await clock.tickAsync(5 * SECOND + 1);
  assert.deepEqual(dataOf(socket), [[1], [1, 2, 3]]);
  socket.answer();
  await Promise.all(published);
});

test("a standard publish has no key, and is not retried after an error or a break", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const publish = (data) => outcome(client.publish("/a", data, { qos: "standard" }));
  const outcomes = [publish(1)];
  const socket = await accept();
  await clock.tickAsync(0);
  socket.answer({ code: "unavailable", retry: true, retry_after_ms: 10 });
  outcomes.push(publish(2));
  await clock.tickAsync(20);
  socket.drop();
  outcomes.push(publish(3));

  const next = await accept();
  assert.deepEqual(await Promise.all(outcomes), ["unavailable", "disconnected", "disconnected"]);
  assert.deepEqual(socket.frames("publish")[0].messages, [{ subject: "/a", qos: "standard", data: 1 }]);
  assert.deepEqual([dataOf(socket), dataOf(next)], [[[1], [2]], []]);
});

test("the outbox is bounded, and what times out or is aborted leaves it unsent", async (t) => {
  const { client, clock, accept } = fakeClient(t, { outboxBytes: 2500 });
  const controller = new AbortController();
  const publish = (letter, options) => outcome(client.publish("/a", letter.repeat(1000), options));
  client.pause();
  const outcomes = [publish("a", { timeoutMs: SECOND }), publish("b", { signal: controller.signal }), publish("c")];
  controller.abort();
  await clock.tickAsync(SECOND);
  assert.deepEqual(await Promise.all(outcomes), ["timeout", "AbortError", "outbox_full"]);

  publish("d");
  publish("e");
  client.resume();
  const socket = await accept();
  await clock.tickAsync(0);
  assert.deepEqual(dataOf(socket), [["d".repeat(1000), "e".repeat(1000)]]);
});

test("a publish is not repeated after a sleep that its key may not have outlived", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const published = outcome(client.publish("/a", 1));
  await accept();
  await clock.tickAsync(0);
  clock.setSystemTime(Date.now() + HOUR);
  const socket = await accept();
  await clock.tickAsync(0);
  assert.deepEqual(dataOf(socket), []);
  assert.equal(await published, "timeout");
});

test("frames stay within the server's limits", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const large = "é".repeat(400);
  const published = [1, 2, 3, 4, large, large].map((data) => client.publish("/a", data));
  const socket = await accept({ limits: { batch_messages: 3, batch_bytes: 1500 } });
  for (let i = 0; i < 3; i++) {
    await clock.tickAsync(0);
    socket.answer();
  }
  assert.deepEqual(dataOf(socket), [[1, 2, 3], [4, large], [large]]);
  await Promise.all(published);
});

test("a run of refused publishes does not resend the queue for each, and frames grow again after it", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const outcomes = range(1, 1000).map((i) => outcome(client.publish("/a", i)));
  const socket = await accept();
  for (let round = 1; ; round++) {
    await clock.tickAsync(0);
    if (socket.frames("publish").length < round) break;
    socket.answer(round <= 200 && { code: "forbidden", index: 0 });
  }
  assert.deepEqual(await Promise.all(outcomes), [...Array(200).fill("forbidden"), ...Array(800).fill("published")]);
  assert.ok(dataOf(socket).flat().length < 4000, "messages sent");
  assert.ok(dataOf(socket).length < 220, "frames sent");
});

test("close rejects what waits and what comes later, and leaves no timer", async (t) => {
  const { client, clock } = fakeClient(t);
  const outcomes = [outcome(client.publish("/a", 1)), outcome(client.request("/a", 1))];
  client.close();
  outcomes.push(outcome(client.publish("/a", 2)), outcome(client.request("/a", 2)));
  assert.deepEqual(await Promise.all(outcomes), Array(4).fill("closed"));
  assert.equal(clock.countTimers(), 0);
});

test("no piece passes one that is retried, and those behind one that fails go with it", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const add = (subject, piece, options) => client.publish(subject, piece, { append: true, ...options }).then(() => "ok", ({ code }) => code);
  const sent = () => dataOf(socket).at(-1).join("");
  const outcomes = [add("/a", "1")];
  const socket = await accept();
  await clock.tickAsync(0);
  socket.answer({ code: "overloaded", retry: true, retry_after_ms: 10 });
  outcomes.push(add("/a", "2"), add("/b", "x"), add("a", "3"));
  await clock.tickAsync(20);
  assert.equal(sent(), "12x3");
  socket.answer({ code: "storage_full", retry: true, index: 1 });
  await clock.tickAsync(0);
  assert.equal(sent(), "1x");
  socket.answer();
  assert.deepEqual(await Promise.all(outcomes), ["ok", "storage_full", "ok", "storage_full"]);

  client.pause();
  const late = [add("/a", "4", { timeoutMs: SECOND }), add("/a", "5")];
  await clock.tickAsync(SECOND);
  assert.deepEqual(await Promise.all(late), ["timeout", "timeout"]);
});

test("a conflict counts only once the calls before it in its frame have had their answer", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const outcomes = [1, 2].map((data) => outcome(client.publish("/a", data, { if_seq: 0 })));
  const socket = await accept();
  for (const error of [{ code: "conflict", index: 1, seq: 1 }, { code: "storage_full", index: 0 }, undefined]) {
    await clock.tickAsync(0);
    socket.answer(error);
  }
  assert.deepEqual([await Promise.all(outcomes), dataOf(socket)], [["storage_full", "published"], [[1, 2], [1], [2]]]);
});
