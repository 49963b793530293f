// History, snapshots and a subscription's older messages, from the real server.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { rawData } from "../src/raw.js";
import { ownServer, range, realClient, record, until } from "./support/real.js";
import { freePort, mintToken, startServer } from "./support/server.js";

let server;
before(async () => (server = await startServer()));
after(() => server.stop());

const dataOf = (messages) => messages.map(({ data }) => data);
const fill = (client, subjectOf, from, to) => client.publishBatch(range(from, to).map((data) => ({ subject: subjectOf(data), data })));

test("the data of a listing is found whatever stands around it", () => {
  const data = ['{"data":{"data":[1.0,"}"]}}', '"a\\\\"', '"\\"data\\":"', "null", "9007199254740993"];
  const messages = data.map((raw) => `{"subject":"/\\"data\\":","headers":{"data":"]"},"data":${raw}}`);
  assert.deepEqual(rawData(`{"messages":[{"deleted":true},${messages}],"cursor":"{"}`), [undefined, ...data]);
});

test("history reads forwards, backwards and by time, for several patterns and with a filter", async (t) => {
  const { client, sockets } = realClient(t, server);
  const writer = realClient(t, server).client;
  const results = await writer.publishBatch(range(1, 30).map((n) => ({ subject: `/h/${n % 3}/a b?%`, data: { n } })));
  const read = async (patterns, options) => {
    const page = await client.history(patterns, options);
    return { ...page, ns: page.messages.map(({ data }) => data.n) };
  };

  const first = await read("/h/**", { limit: 20, count: true });
  assert.deepEqual([first.ns, first.more, first.total, first.messages[0].type], [range(1, 20), true, 30, "historical"]);
  const rest = await read("/h/**", { cursor: first.cursor });
  assert.deepEqual([rest.ns, rest.more], [range(21, 30), false]);

  const newest = await read(["/h/0/a b?%", "/h/1/*"], { before: Infinity, limit: 3 });
  assert.deepEqual([newest.ns, newest.more, newest.next_before], [[27, 28, 30], true, results[26].seq]);
  assert.deepEqual((await read("/h/**", { before: results[9].seq, limit: 2, where: { n: { $lt: 5 } } })).ns, [3, 4]);
  assert.deepEqual((await read("/h/**", { since: "1h", until: new Date(Date.now() + 60_000), limit: 2 })).ns, [29, 30]);
  assert.deepEqual((await read("/h/**", { until: new Date(first.messages[0].time) })).ns, []);
  assert.deepEqual(sockets, []);
});

test("a read goes on past the server's bound on a page", async (t) => {
  const { client } = realClient(t, server);
  for (const n of range(1, 11)) await client.publish(`/big/${n + 10}`, { n, pad: "x".repeat(500_000) });
  const ns = ({ messages }) => messages.map(({ data }) => data.n);
  assert.deepEqual(ns(await client.history("/big/*", { before: Infinity, limit: 10 })), range(2, 11));
  assert.deepEqual(ns(await client.history("/big/*", { limit: 10 })), range(1, 10));
  assert.deepEqual(ns(await client.snapshots("/big/*")), range(1, 11));
});

test("snapshots take a view's query, and page", async (t) => {
  const { client } = realClient(t, server);
  await client.publishBatch(range(1, 6).map((n) => ({ subject: `/s/${n % 2}/${n}`, data: { n } })));
  const query = { where: { n: { $gt: 1 } }, order_by: ["-n"], offset: 1, limit: 2 };
  const first = await client.snapshots(["/s/0/*", "/s/1/*"], query);
  const second = await client.snapshots(["/s/0/*", "/s/1/*"], { ...query, page: first.next_page });
  assert.deepEqual([dataOf(first.messages), first.total, dataOf(second.messages), second.next_page], [[{ n: 5 }, { n: 4 }], 5, [{ n: 3 }, { n: 2 }], null]);
  const counted = await client.snapshots("/s/**", { limit: 0 });
  assert.deepEqual([counted.messages, counted.total], [[], 6]);
});

test("reads fail over, renew a token, and say what is wrong with a call", async (t) => {
  await server.publish("/f/1", 1);
  const tokens = [mintToken({ ttlMs: -3_600_000 }), mintToken({ subscribe: ["/f/*"] })];
  const { client } = realClient(t, server, { urls: [{ url: `http://127.0.0.1:${await freePort()}`, weight: 1e9 }, server.url], token: () => (tokens.length > 1 ? tokens.shift() : tokens[0]) });
  assert.deepEqual(dataOf((await client.snapshots("/f/*")).messages), [1]);
  await assert.rejects(client.history(["/f/*", "/other"]), { code: "forbidden" });
  await assert.rejects(client.history("/f/*", { cursor: "0000000000000001-1" }), { code: "unknown_cursor" });
  await assert.rejects(client.history("/f/*", { limit: 0 }), { code: "bad_request" });
  await assert.rejects(client.history("/f/*", { since: new Date("soon") }), { code: "bad_request" });
  await assert.rejects(client.history([]), { code: "bad_option" });
  await assert.rejects(client.snapshots("/f/*", { where: { a: undefined } }), { code: "bad_option" });
  await assert.rejects(client.snapshots(range(1, 900).map((n) => `/f/${"x".repeat(100)}${n}`)), { code: "too_large" });
});

test("a read is retried while the server says so", async (t) => {
  let refusals = 2;
  const front = createServer((_, response) => {
    const busy = refusals-- > 0;
    response.writeHead(busy ? 503 : 200).end(busy ? '{"error":{"code":"overloaded","message":"later","retry_after_ms":1}}' : '{"messages":[],"more":false}');
  }).listen(0, "127.0.0.1");
  t.after(() => front.close().closeAllConnections());
  await once(front, "listening");
  assert.deepEqual((await realClient(t, { url: `http://127.0.0.1:${front.address().port}` }).client.history("/a")).messages, []);
  assert.equal(refusals, -1);
});

test("older pages join a live subscription, whenever and however often they are asked for", async (t) => {
  const { client, sockets } = realClient(t, server);
  await client.publish("/o/a/old", 0);
  await fill(client, (n) => `/o/${n % 2 ? "a" : "b"}/m`, 1, 40);
  const { subscription, messages } = record(client, ["/o/a/*", "/o/b/*"], { last: 10 });
  const pages = await Promise.all([subscription.older(10), subscription.older(5), fill(client, () => "/o/a/m", 41, 45)]);
  sockets[0].terminate();
  await assert.rejects(subscription.older(5, { signal: AbortSignal.abort() }), { name: "AbortError" });
  const oldest = await subscription.older(100);
  await until(() => messages.at(-1).data === 45);

  const given = messages.filter(({ type }) => type !== "snapshot");
  assert.deepEqual(dataOf([...oldest, ...pages[1], ...pages[0], ...given]), range(0, 45));
  assert.deepEqual(await subscription.older(1), []);
});

test("without a replay, older leaves out the snapshots that were given", async (t) => {
  const { client } = realClient(t, server);
  await fill(client, (n) => (n === 3 ? "/n/b" : "/n/a"), 1, 6);
  const { subscription, data } = record(client, "/n/*");
  assert.deepEqual([dataOf(await subscription.older(3)), dataOf(await subscription.older(3)), data()], [[2, 4, 5], [1], [6, 3]]);
  assert.deepEqual(dataOf(await record(client, "/n/*", { snapshot: "none" }).subscription.older(2)), [5, 6]);
});

test("a subscription that began on nothing has nothing older", async (t) => {
  const { client } = realClient(t, server);
  const { subscription, live, messages } = record(client, "/e", { last: 5 });
  await live();
  await client.publish("/e", 1);
  await until(() => messages.length);
  assert.deepEqual(await subscription.older(5), []);
});

test("older has the subscription's filter, and a loop may await it", async (t) => {
  const { client } = realClient(t, server);
  await client.publishBatch(range(1, 9).map((n) => ({ subject: "/w", data: { n, odd: n % 2 } })));
  for (const options of [{ last: 1 }, {}]) {
    const subscription = client.subscribe("/w", { where: { odd: 1 }, ...options });
    for await (const message of subscription) {
      assert.deepEqual([...(await subscription.older(2)), message].map(({ data }) => data.n), [5, 7, 9]);
      break;
    }
    await assert.rejects(subscription.older(1), { code: "closed" });
  }
});

test("older fails with its subscription, and refuses what it cannot do", async (t) => {
  const { client } = realClient(t, server, { token: mintToken({ subscribe: ["/mine"] }) });
  await assert.rejects(record(client, "/theirs").subscription.older(1), { code: "forbidden" });
  await assert.rejects(record(client, "/mine", { conflate_ms: 5 }).subscription.older(1), { code: "bad_option" });
  await assert.rejects(record(client, "/mine").subscription.older(0), { code: "bad_option" });
  client.pause();
  await assert.rejects(record(client, "/mine").subscription.older(1, { timeoutMs: 20 }), { code: "timeout" });
});

test("after a resync, older goes on from what was given, or else from where the subscription now begins", async (t) => {
  const own = await ownServer(t, { subjects: [{ match: "/r/short", max_messages: 2 }] });
  const { client } = realClient(t, own);
  await fill(client, () => "/r/long", 1, 5);
  const reader = realClient(t, own).client;
  const { subscription, live, resyncs } = record(reader, "/r/*", { last: 2, snapshot: "none" });
  await live();
  const { cursor } = subscription;
  const empty = record(reader, "/r/short", { last: 2, snapshot: "none" });
  await empty.live();
  reader.pause();
  await fill(client, () => "/r/short", 6, 10);
  reader.resume();
  await until(() => resyncs().length);
  assert.deepEqual(dataOf(await subscription.older(2)), [2, 3]);
  await until(() => empty.resyncs().length);
  assert.deepEqual(dataOf(await empty.subscription.older(5)), [9, 10]);

  const stale = record(client, "/r/*", { cursor, snapshot: "none" });
  assert.deepEqual(dataOf(await stale.subscription.older(3)), [5, 9, 10]);

  reader.pause();
  await own.kill();
  await own.wipe();
  await own.start();
  await fill(client, () => "/r/long", 11, 13);
  reader.resume();
  await until(() => resyncs().length === 2);
  assert.deepEqual(dataOf(await subscription.older(5)), [11, 12, 13]);
});
