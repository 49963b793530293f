// Views with a query, where the test plays the server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { digestOf, fakeClient, message, SECOND } from "./support/fake.js";
import { range } from "./support/real.js";

const subscribed = { op: "subscribed" };
const refusal = { op: "error", code: "bad_request", message: 'unknown operator "$near"' };
const near = { at: { $near: 1 } };
const row = (n, fields) => message("snapshot", `/${n}`, n, fields);
const result = (total, ...rows) => ({ op: "window", total, rows });
const shown = (view) => [view.rows.map(({ data }) => data), view.total, view.status.state];
const queries = (socket) => socket.frames("subscribe").map(({ where, order_by, limit, offset }) => JSON.parse(JSON.stringify({ where, order_by, limit, offset })));

/** Returns a live view of rows 2 and 1, of 9. */
async function liveWindow(t, query = { limit: 2 }, fields) {
  const fake = fakeClient(t);
  const view = fake.client.view("/*", query);
  const socket = await fake.accept();
  socket.feed(subscribed, row(2, fields), row(1), result(9, 2));
  await fake.clock.tickAsync(20);
  return { ...fake, view, socket };
}

test("a result is built from the one before, and shows all at once", async (t) => {
  const { view, socket, clock } = await liveWindow(t, { where: { a: 1 } });
  assert.deepEqual(queries(socket), [{ where: { a: 1 }, offset: 0 }]);
  const one = view.rows[1];
  view.rows.reverse(); // the application's own business
  const rounds = [];
  view.watch((changed) => rounds.push([...changed]));

  socket.feed({ op: "message", type: "update", subject: "/2", seq: 7, time: 7, patch: [1, "0"] }, row(3));
  assert.deepEqual([...view.messages.values()].map(({ data }) => data), [2, 1]);
  for (const [frame, expected] of [[result(8, 1, [1, 1], 1), [20, 1, 3]], [result(7, [1, 2]), [1, 3]], [result(6, [1, 1], [0, 1]), [3, 1]]]) {
    socket.feed(frame);
    await clock.tickAsync(20);
    assert.deepEqual([shown(view), view.messages.size], [[expected, frame.total, "live"], expected.length]);
  }
  assert.deepEqual(rounds, [["/2", "/3"], ["/2"], []]);
  assert.equal(view.rows[1], one);
});

test("an update keeps the old result until the new one is whole, and names the rows that it holds", async (t) => {
  const { view, socket, clock } = await liveWindow(t);
  view.update({ offset: 1 });
  assert.deepEqual(shown(view), [[2, 1], 9, "catching_up"]);
  await clock.tickAsync(0);
  assert.equal(socket.frames("subscribe")[1].have_rows, digestOf([row(2)]) + digestOf([row(1)]));
  socket.feed(subscribed, row(5));
  assert.deepEqual([shown(view), view.query], [[[2, 1], 9, "catching_up"], { limit: 2 }]);
  socket.feed(result(9, [1, 1], 1));
  assert.deepEqual([shown(view), view.query, [...view.messages.keys()]], [[[1, 5], 9, "live"], { limit: 2, offset: 1 }, ["/1", "/5"]]);
});

test("one request is in flight at a time, a rate limit is waited out, and the same query is not asked again", async (t) => {
  const { view, socket, clock } = await liveWindow(t);
  const scroll = async (from, to) => {
    for (const offset of range(from, to)) {
      view.update({ offset });
      await clock.tickAsync(16);
    }
  };
  view.update({ order_by: ["a"] });
  await scroll(1, 10);
  socket.feed(subscribed, result(9, [0, 1]));
  assert.deepEqual([shown(view), view.query.offset], [[[2], 9, "catching_up"], 1]);
  socket.feed({ op: "error", code: "rate_limited", retry: true, retry_after_ms: SECOND });
  await scroll(11, 60);
  await clock.tickAsync(2 * SECOND);
  socket.feed(subscribed, result(9));
  view.update({ offset: 60, order_by: ["a"], where: undefined });
  await clock.tickAsync(0);
  assert.deepEqual([queries(socket).map(({ offset }) => offset), view.status.state], [[0, 1, 10, 60], "live"]);
});

test("an update does not wait for the end of a long answer", async (t) => {
  const { client, accept } = fakeClient(t);
  const view = client.view("/*");
  const socket = await accept();
  view.update({ limit: 1 });
  socket.feed(subscribed, ...range(1, 1500).map((n) => row(n)));
  socket.feed(subscribed, row(7), result(5000, 1));
  assert.deepEqual([shown(view), queries(socket)], [[[7], 5000, "live"], [{}, { limit: 1, offset: 0 }]]);
});

test("a view goes from a query to none and back, and offline too", async (t) => {
  const { view, socket, clock, client, accept } = await liveWindow(t, { limit: 2, order_by: ["-a"] });
  const two = view.rows[0];
  view.update({ limit: null, order_by: undefined });
  await clock.tickAsync(0);
  socket.feed(subscribed, row(1), row(2), row(3));
  assert.deepEqual(shown(view), [[2, 1], 9, "catching_up"]);
  socket.feed({ op: "synced", full: true });
  assert.deepEqual([shown(view), view.query, queries(socket)[1]], [[[1, 2, 3], 3, "live"], {}, {}]);

  view.update({ limit: 5 });
  client.pause();
  view.update({ limit: 1 });
  await clock.tickAsync(0);
  assert.equal(view.status.state, "waiting");
  client.resume();
  const next = await accept();
  next.feed(subscribed, result(3, [1, 1]));
  assert.deepEqual([shown(view), queries(next), view.messages.size], [[[2], 3, "live"], [{ limit: 1, offset: 0 }], 1]);
  assert.equal(view.rows[0], two);
});

test("a refused update returns to the last query, and its error stands until that part is given again", async (t) => {
  const { view, socket, clock, errors } = await liveWindow(t);
  view.update({ where: near });
  await clock.tickAsync(0);
  view.update({ offset: 1 });
  socket.feed(refusal);
  socket.feed(subscribed, result(9, [1, 1]));
  assert.deepEqual([shown(view), view.query, errors], [[[1], 9, "live"], { limit: 2, offset: 1 }, [view.error]]);
  assert.match(view.error.message, /\$near/);

  await clock.tickAsync(20);
  const heard = [];
  view.watch(() => heard.push(view.error));
  view.update({ where: null });
  await clock.tickAsync(20);
  assert.deepEqual([heard, queries(socket).length], [[undefined], 3]);
});

test("a refusal that a later update has put right leaves no error", async (t) => {
  const { view, socket, clock } = await liveWindow(t);
  view.update({ where: near });
  await clock.tickAsync(0);
  view.update({ where: { at: 1 } });
  socket.feed(refusal);
  assert.deepEqual([view.error, queries(socket).at(-1).where], [undefined, { at: 1 }]);
});

test("a view whose first query is refused ends, until an update; one that is closed stays so", async (t) => {
  const { client, accept, errors } = fakeClient(t);
  const view = client.view("/*", { where: near, limit: 2 });
  const socket = await accept();
  socket.feed(refusal);
  assert.deepEqual(view.status, { state: "closed", error: errors[0] });
  view.update({ where: { at: { $far: 1 } } });
  socket.feed({ ...refusal, message: "$far" });
  assert.deepEqual([view.status.state, view.error.message], ["closed", "$far"]);
  view.update({ where: { at: 1 } });
  socket.feed(subscribed, row(1), result(1, 1));
  assert.deepEqual([shown(view), view.query, view.error], [[[1], 1, "live"], { where: { at: 1 }, limit: 2 }, undefined]);

  socket.feed({ op: "error", code: "too_large" });
  view.close();
  view.update({ limit: 1 });
  assert.deepEqual([shown(view), queries(socket).length], [[[1], 1, "closed"], 3]);
});

test("initial rows keep their order, and neither they nor rows after a bad patch are named to the server", async (t) => {
  const { client, accept } = fakeClient(t);
  const view = client.view("/*", { limit: 2, initial: [{ subject: "/b", time: 1, data: 2 }, { subject: "/a", time: 1, data: 1 }] });
  assert.deepEqual(shown(view), [[2, 1], 2, "waiting"]);
  const socket = await accept();
  socket.feed(subscribed, row(3), result(1, 1), { op: "message", subject: "/a", patch: [1] });
  assert.deepEqual([shown(view), socket.frames("subscribe").map(({ have_rows }) => have_rows)], [[[3], 1, "catching_up"], [undefined, undefined]]);
});

test("the server has a second to replace an expired row, and may go on counting it in its list", async (t) => {
  const { view, socket, clock } = await liveWindow(t, { limit: 2 }, { expires_at: 1.8e12 + SECOND });
  await clock.tickAsync(1.5 * SECOND);
  assert.deepEqual(shown(view), [[2, 1], 9, "live"]);
  await clock.tickAsync(SECOND);
  assert.deepEqual(shown(view), [[1], 8, "live"]);
  socket.feed(row(3), result(8, [1, 1], 1));
  assert.deepEqual(shown(view), [[1, 3], 8, "live"]);
});

test("offline, a row of a window goes when it expires", async (t) => {
  const { view, client, clock } = await liveWindow(t, { limit: 2 }, { expires_at: 1.8e12 + SECOND });
  client.pause();
  await clock.tickAsync(SECOND);
  assert.deepEqual(shown(view), [[1], 8, "waiting"]);
});

test("a value that JSON would change or drop is an error that says where it is", async (t) => {
  const { view, client, clock, socket } = await liveWindow(t);
  const bad = [undefined, NaN, Infinity, /a/, new Date(), 1n, new Map(), new Set(), Uint8Array.of(1), () => 1, Symbol(), { [Symbol("gt")]: 1 }, { toJSON: () => 1 }, Array(1), new (class {})()];
  for (const value of bad) {
    const where = { $or: [{ a: value }] };
    for (const call of [() => view.update({ offset: 1, where }), () => client.view("/*", { where }), () => client.subscribe("/*", { where })]) {
      assert.throws(call, { code: "bad_option", message: /"where\.\$or\.0\.a/ });
    }
  }
  const cycle = {};
  cycle.$not = cycle;
  for (const change of [{ where: cycle }, { where: new Map() }, { limit: NaN }, { order_by: [undefined] }, { limt: 1 }, undefined]) {
    assert.throws(() => view.update(change), { code: "bad_option" });
  }
  await clock.tickAsync(0);
  assert.deepEqual([queries(socket).length, view.status.state], [1, "live"]);
});

test("a query is copied, whatever kind of plain object it is", async (t) => {
  const { client, accept } = fakeClient(t);
  const text = '{"__proto__":null,"a":{"$in":[1]}}';
  const filters = [JSON.parse(text), Object.setPrototypeOf(JSON.parse(text), null), runInNewContext(`JSON.parse('${text}')`)];
  const view = client.view("/*", { where: filters[0] });
  client.view("/*").update({ where: filters[1] });
  client.subscribe("/*", { where: filters[2] });
  for (const { a } of filters) a.$in.push(2);
  assert.throws(() => view.query.where.a.$in.push(2), TypeError);
  assert.deepEqual(queries(await accept()).map(({ where }) => JSON.stringify(where)), [text, text, text]);
});
