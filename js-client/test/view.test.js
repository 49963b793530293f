// Views without a query, where the test plays the server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { digestOf, fakeClient, message, printOf } from "./support/fake.js";
import { range } from "./support/real.js";

const subscribed = { op: "subscribed" };
const round = { op: "round" };
const synced = { op: "synced", full: true };
const snapshot = (subject, seq, fields) => message("snapshot", subject, seq, fields);
const patch = (subject, seq, items) => ({ op: "message", type: "update", subject, qos: "guaranteed", seq, time: seq, patch: items });
const shown = (view) => view.rows.map(({ subject, raw }) => `${subject} ${raw}`);
const lastRequest = (socket) => socket.frames("subscribe").at(-1);

async function liveView(t, rows, options) {
  const fake = fakeClient(t);
  const view = fake.client.view("/*", options);
  const socket = await fake.accept();
  socket.feed(subscribed, ...rows, synced);
  return { ...fake, view, socket };
}

test("a view asks for compression, patches and rounds of 16 ms, unless it is given a period", async (t) => {
  const { client, socket } = await liveView(t, []);
  client.view("/*", { conflate_ms: 500, priority: "low" });
  const common = { op: "subscribe", subjects: ["/*"], compress: true, delta: true };
  assert.deepEqual(socket.frames("subscribe"), [{ ...common, id: 1, conflate_ms: 16 }, { ...common, id: 2, conflate_ms: 500, priority: "low" }]);
});

test("without conflation a view returns without have, which the server would refuse", async (t) => {
  const { socket, accept } = await liveView(t, [snapshot("/a", 1)], { conflate_ms: 0 });
  socket.drop();
  assert.equal(lastRequest(await accept()).have, undefined);
});

test("frames come as lines, and none is read after one has ended the link", async (t) => {
  const { view, socket, client } = await liveView(t, []);
  const line = (seq) => JSON.stringify({ id: 1, ...message("update", `/${seq}`, seq) });
  const end = JSON.stringify({ id: 1, ...round });
  socket.onmessage({ data: [line(1), line(2), end, "<html>", "<body>", line(3), end].join("\n") });
  assert.deepEqual([shown(view), client.status.attempt], [["/1 1", "/2 2"], 1]);
});

test("a row does not keep alive the frames that came with it", async (t) => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const heap = () => collect() ?? process.memoryUsage().heapUsed;
  const { view, socket } = await liveView(t, []);
  const before = heap();
  for (const seq of range(1, 300)) {
    const frames = [message("update", `/${seq}`, seq, { data: "long enough to be cut out as a slice" }), message("update", "/big", seq, { data: "x".repeat(64_000) }), round];
    socket.onmessage({ data: frames.map((frame) => JSON.stringify({ id: 1, ...frame })).join("\n") });
  }
  assert.ok(heap() - before < 4e6);
  assert.equal(view.total, 301);
});

test("a patch counts bytes, keeps a byte order mark, and leaves the old row as it was", async (t) => {
  const { view, socket } = await liveView(t, [snapshot("/a", 1, { data: ["é😀", 1, "x\uFEFFy"] })]);
  const [old] = view.rows;
  socket.feed(patch("/a", 2, [10, -1, "9007199254740993,null", 2, -1]), round);
  const data = ["é😀", 9007199254740992, null, "\uFEFFy"];
  assert.deepEqual(view.rows, [{ type: "update", subject: "/a", qos: "guaranteed", seq: 2, time: 2, raw: '["é😀",9007199254740993,null,"\uFEFFy"]', data }]);
  assert.deepEqual(old.data, ["é😀", 1, "x\uFEFFy"]);
});

for (const [fault, frame] of Object.entries({ "has no base": patch("/b", 2, [1]), "cuts a character": patch("/a", 2, [2, "x"]), "gives no JSON": patch("/a", 2, [-1]) })) {
  test(`after a patch that ${fault}, a view keeps its rows and loads everything`, async (t) => {
    const { view, socket } = await liveView(t, [snapshot("/a", 1, { data: "é" })]);
    socket.feed(frame);
    assert.deepEqual([shown(view), view.status.state, lastRequest(socket).id, lastRequest(socket).have], [['/a "é"'], "catching_up", 2, undefined]);
    socket.feed(subscribed, snapshot("/b", 2), synced);
    assert.deepEqual(shown(view), ["/b 2"]);
  });
}

test("initial rows are shown until the first whole result, and are no base", async (t) => {
  const { client, accept } = fakeClient(t);
  const view = client.view("/*", { initial: [{ subject: "/b", seq: 1, time: 1, data: 10 }, { subject: "/a", seq: 2, time: 2, data: 20 }] });
  const socket = await accept();
  socket.feed(subscribed, snapshot("/c", 3), patch("/a", 4, [1]));
  assert.deepEqual([shown(view), socket.frames("subscribe").map(({ have }) => have)], [["/a 20", "/b 10"], [undefined, undefined]]);
  socket.feed(subscribed, snapshot("/a", 4), synced);
  assert.deepEqual(shown(view), ["/a 4"]);
});

test("nothing of a catch-up shows before its end, and rows that it repeats stay the same objects", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const view = client.view("/*");
  const socket = await accept();
  socket.feed(subscribed, snapshot("/a", 1), snapshot("/b", 2), snapshot("/c", 3));
  assert.deepEqual([view.rows, view.total, view.messages.size], [[], 0, 0]);
  socket.feed(synced);
  await clock.tickAsync(20);
  const [a] = view.rows;
  const rounds = [];
  view.watch((changed) => rounds.push([...changed]));

  socket.feed({ op: "behind" }, snapshot("/d", 4), { op: "resync", reason: "no_history" }, snapshot("/a", 1), snapshot("/b", 5));
  await clock.tickAsync(20);
  assert.deepEqual([shown(view), view.status], [["/a 1", "/b 2", "/c 3"], { state: "resynced", reason: "no_history" }]);
  socket.feed(synced, { op: "behind" }, snapshot("/e", 6));
  await clock.tickAsync(20);
  assert.deepEqual([shown(view), view.status], [["/a 1", "/b 5"], { state: "catching_up", behind: true }]);
  socket.feed({ op: "synced", full: false });
  await clock.tickAsync(20);
  assert.deepEqual([shown(view), rounds], [["/a 1", "/b 5", "/e 6"], [[], ["/b", "/c"], ["/e"]]]);
  assert.equal(view.rows[0], a);
});

test("nothing of a round shows before its end, unless the view has no rounds", async (t) => {
  const { view, socket, client } = await liveView(t, [snapshot("/a", 1), snapshot("/b", 2)]);
  socket.feed(patch("/a", 3, [1, "0"]));
  assert.deepEqual(shown(view), ["/a 1", "/b 2"]);
  socket.feed(patch("/b", 4, [1, "0"]), round);
  assert.deepEqual(shown(view), ["/a 10", "/b 20"]);

  const eager = client.view("/*", { conflate_ms: 0 });
  socket.feed(subscribed, synced, message("update", "/a", 5));
  assert.deepEqual(shown(eager), ["/a 5"]);
});

test("rows are in the order of UTF-8 bytes, and are the same list until something changes", async (t) => {
  const subjects = ["/😀", "/\uFFFD", "/ab", "/😁", "/a", "/é", "/B"];
  const { view, socket } = await liveView(t, subjects.map((subject) => snapshot(subject, 1)));
  const { rows } = view;
  assert.deepEqual(rows.map(({ subject }) => subject), subjects.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))));
  assert.equal(view.rows, rows);
  socket.feed(message("update", "/B", 2), round);
  assert.deepEqual([view.rows[0].data, rows[0].data], [2, 1]);
});

test("an update never goes through the rows", async (t) => {
  const { view, socket, clock } = await liveView(t, range(1, 50).map((seq) => snapshot(`/${seq}`, seq, { expires_at: 2e12 })));
  view.watch(() => view.total);
  for (const method of [Symbol.iterator, "keys", "values", "entries", "forEach"]) view.messages[method] = () => assert.fail(String(method));
  socket.feed(patch("/1", 51, [1, "0"]), message("update", "/new", 52), { op: "message", type: "update", subject: "/2", time: 53, deleted: true }, round);
  socket.feed({ op: "behind" }, snapshot("/3", 54), { op: "synced", full: false });
  await clock.tickAsync(20);
  assert.deepEqual([view.messages.get("/1").data, view.total], [10, 50]);
});

test("a returning view asks for what is newer than its last message, and drops what has expired by the server's count", async (t) => {
  const kept = snapshot("/a", 1);
  const { view, socket, accept } = await liveView(t, [kept, snapshot("/b", 2, { expires_at: 1.9e12 })]);
  socket.feed({ op: "message", type: "update", subject: "/c", time: 7, deleted: true }, round);
  socket.drop();
  const next = await accept();
  assert.deepEqual(lastRequest(next).have, { since: 7 });
  const standard = snapshot("/é", undefined, { time: 8, data: "😀" });
  next.feed(subscribed, standard, { op: "synced", full: false, time: 1.9e12, digest: digestOf([kept, standard]) }, patch("/a", 9, [1, "0"]), round);
  assert.deepEqual([shown(view), view.status.state], [["/a 10", '/é "😀"'], "live"]);
});

test("a wrong digest leads to sums, then to the buckets that differ, then to everything; a refusal repeats only its own step", async (t) => {
  const rows = range(1, 3).map((seq) => snapshot(`/${seq}`, seq));
  const { view, socket, accept, clock } = await liveView(t, rows);
  socket.drop();
  const next = await accept();
  const wrong = { op: "synced", full: false, time: 1000, digest: digestOf([]) };
  const added = snapshot("/4", 4);
  next.feed(subscribed, added, wrong);
  next.feed({ op: "error", code: "rate_limited", retry: true, retry_after_ms: 100 });
  await clock.tickAsync(200);

  const bucket = (row) => Number(printOf(row) >> 32n) % 36;
  const sums = range(0, 35).map((i) => digestOf([rows[0], rows[2], added].filter((row) => bucket(row) === i)).slice(8)).join("");
  next.feed(subscribed, { ...wrong, sums });
  next.feed(subscribed, wrong);
  const step = { since: 4, buckets: 36 };
  assert.deepEqual(next.frames("subscribe").map(({ have }) => have), [{ since: 3 }, step, step, { ...step, resend: [bucket(rows[1])] }, undefined]);
  assert.deepEqual([shown(view), view.status.state], [["/1 1", "/2 2", "/3 3"], "catching_up"]);
  next.feed(subscribed, rows[0], synced);
  assert.deepEqual([shown(view), view.status.state], [["/1 1"], "live"]);
});

test("a view that falls behind before its rows are verified loads everything", async (t) => {
  const { view, socket, accept } = await liveView(t, [snapshot("/a", 1)]);
  socket.drop();
  const next = await accept();
  next.feed(subscribed, { op: "behind" }, snapshot("/b", 2), { op: "synced", full: false });
  assert.deepEqual([shown(view), next.frames("subscribe").map(({ have }) => have)], [["/a 1"], [{ since: 1 }, undefined]]);
});

test("a view ends by its signal, by a refusal, and with its client, and then stays as it is", async (t) => {
  const controller = new AbortController();
  const { view, socket, client, clock, errors } = await liveView(t, [snapshot("/a", 1, { expires_at: 1.8e12 + 100 })], { signal: controller.signal });
  controller.abort();
  view.update({ limit: 1 });
  const denied = client.view("/*");
  socket.feed({ op: "error", code: "forbidden" });
  denied.update({ limit: 1 });
  const views = [view, denied, client.view("/*", { signal: controller.signal }), client.view("/*")];
  client.close();
  views.push(client.view("/*"));
  await clock.tickAsync(1000);
  assert.deepEqual(views.map(({ status }) => `${status.state} ${status.error?.code}`), ["closed undefined", "denied forbidden", "closed undefined", "closed undefined", "closed closed"]);
  assert.deepEqual([shown(view), socket.frames("subscribe").length, errors.map(({ code }) => code)], [["/a 1"], 3, ["forbidden", "closed"]]);
});
