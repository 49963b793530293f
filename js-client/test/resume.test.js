import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { everyNth, nth, ownServer, range, realClient, record, until } from "./support/real.js";
import { freePort, startServer } from "./support/server.js";

let server;
before(async () => (server = await startServer({ config: { subjects: [{ match: "/five/*", max_messages: 5 }] } })));
after(() => server.stop());

const publishAll = (numbers, subjectOf, fields) => server.api("POST", "/v1/publish", numbers.map((n) => ({ subject: subjectOf(n), data: n, ...fields })));
const isMessage = ({ op }) => op === "message";
const values = (view) => Object.fromEntries([...view.messages].map(([subject, { data }]) => [subject, data]));

async function during(client, outage) {
  client.pause();
  await outage();
  client.resume();
}

test("what is published to an empty subject during a break arrives", async (t) => {
  const { client } = realClient(t, server);
  const feed = record(client, "/empty");
  await feed.live();
  await during(client, () => publishAll([1, 2, 3], () => "/empty"));
  await feed.live();
  assert.deepEqual(feed.messages.map(({ type, data }) => `${type} ${data}`), ["recovered 1", "recovered 2", "recovered 3"]);
});

test("a cut at any frame of the first history and snapshots loses and repeats nothing", async (t) => {
  await publishAll([1, 2, 3], (n) => `/first/old${n}`);
  await publishAll([4, 5, 6, 7], (n) => `/first/recent${n % 2}`);
  await publishAll([8], () => "/first/standard", { qos: "standard" });
  // connected, subscribed, four of history, four snapshots, synced
  for (const frame of range(1, 11)) {
    const { client, sockets } = realClient(t, server, { cutAt: nth(frame, () => true) });
    const feed = record(client, "/first/*", { last: 4 });
    await feed.live();
    assert.deepEqual(feed.data(), [4, 5, 6, 7, 1, 2, 3, 8], `cut at frame ${frame}`);
    assert.equal(sockets.length, 2);
    client.close();
  }
});

test("delivery is exact through cuts in replays and between them", async (t) => {
  const { client, sockets } = realClient(t, server, { cutAt: everyNth(17, isMessage) });
  const feed = record(client, ["/exact/0", "/exact/1", "/exact/2"]);
  await feed.live();
  for (const round of range(0, 9)) await publishAll(range(round * 30 + 1, round * 30 + 30), (n) => `/exact/${n % 3}`);
  await until(() => feed.messages.length >= 300);
  await feed.live();
  assert.deepEqual(feed.data(), range(1, 300));
  assert.ok(sockets.length > 10);
});

test("two widgets on one subject each get the snapshot, and end alone", async (t) => {
  await server.publish("/widget", 1);
  const { client } = realClient(t, server);
  const first = record(client, "/widget");
  await first.live();
  const second = record(client, "/widget");
  await second.live();
  first.subscription.close();
  await server.publish("/widget", 2);
  await until(() => second.messages.length === 2);
  assert.deepEqual([first.data(), second.data()], [[1], [1, 2]]);
});

test("with five retained, missing five is a replay and missing six a resync", async (t) => {
  const { client } = realClient(t, server);
  const feeds = [record(client, "/five/a"), record(client, "/five/b")];
  await feeds[1].live();
  await feeds[0].live();
  await during(client, () => publishAll(range(1, 11), (n) => (n <= 5 ? "/five/a" : "/five/b")));
  for (const feed of feeds) await feed.live();
  assert.deepEqual(feeds.map((feed) => [feed.data(), feed.resyncs()]), [[range(1, 5), []], [[11], ["history_trimmed"]]]);
});

test("a view and a handler learn of deletes, live and during a break", async (t) => {
  await publishAll([1, 2, 3], (n) => `/gone/${n}`);
  const { client } = realClient(t, server);
  const view = client.view("/gone/*");
  const conflated = record(client, "/gone/*", { conflate_ms: 5 });
  const feed = record(client, "/gone/*");
  await Promise.all([feed.live(), conflated.live(), until(() => view.status.state === "live")]);
  await server.publish("/gone/3", "event", { retained: false });
  await server.delete("/gone/1");
  await until(() => view.messages.size === 2);

  await during(client, () => server.delete("/gone/2"));
  await Promise.all([feed.live(), conflated.live(), until(() => view.status.state === "live")]);
  assert.deepEqual(values(view), { "/gone/3": 3 });
  assert.deepEqual(feed.data(), [1, 2, 3, "event", "deleted /gone/1", "deleted /gone/2"]);
  assert.deepEqual(conflated.data().filter((data) => data !== "event"), [1, 2, 3, "deleted /gone/1", "deleted /gone/2"]);
});

test("a stored cursor resumes after a reload, and the page is filled", async (t) => {
  const stored = new Map();
  const cursorStore = { getItem: (key) => stored.get(key), setItem: (key, cursor) => stored.set(key, cursor) };
  const load = async (patterns, options) => {
    const { client } = realClient(t, server);
    const feed = record(client, patterns, { cursorStore, ...options });
    await feed.live();
    client.close();
    return feed.messages.map(({ type, data }) => `${type} ${data}`);
  };
  await server.publish("/reload/quiet", 1);
  await load("/reload/*");
  await publishAll([2, 3], () => "/reload/busy");

  assert.deepEqual(await load("/reload/busy"), ["snapshot 3"], "other patterns have their own cursor");
  assert.deepEqual(await load("/reload/*", { cursorKey: "other" }), ["snapshot 3", "snapshot 1"]);
  assert.deepEqual(await load("/reload/*", { last: 10 }), ["recovered 2", "recovered 3", "snapshot 1"]);
});

test("a malformed cursor is a resync", async (t) => {
  await server.publish("/malformed", 1);
  const feed = record(realClient(t, server).client, "/malformed", { cursor: "nonsense" });
  await feed.live();
  assert.deepEqual([feed.data(), feed.resyncs()], [[1], ["unknown_cursor"]]);
});

test("a loop that stalls leaves the server, and still gets everything", async (t) => {
  let left = false;
  const cutAt = ({ op }) => {
    left ||= op === "unsubscribed";
  };
  const messages = realClient(t, server, { cutAt }).client.subscribe("/slow");
  await until(() => messages.status.state === "live");
  const padding = "x".repeat(200_000);
  for (const n of range(1, 30)) await server.publish("/slow", { n, padding });
  await until(() => left);
  for (const n of range(31, 40)) await server.publish("/slow", { n, padding });

  const seen = [];
  for await (const { data } of messages) if (seen.push(data.n) === 40) break;
  assert.deepEqual(seen, range(1, 40));
});

test("a wiped server is a resync, after which only its own subjects remain", async (t) => {
  const server = await ownServer(t);
  await server.publish("/a", "old");
  await server.publish("/b", "old");
  const { client } = realClient(t, server);
  const view = client.view("/*");
  const feed = record(client, "/*");
  await feed.live();

  await during(client, async () => {
    await server.kill();
    await server.wipe();
    await server.start();
    await server.publish("/a", "new");
  });
  await Promise.all([feed.live(), until(() => view.status.state === "live")]);
  assert.deepEqual([feed.data(), feed.resyncs()], [["old", "old", "new", "deleted /b"], ["unknown_cursor"]]);
  assert.deepEqual(values(view), { "/a": "new" });
});

test("without history a return is a resync that brings only what changed", async (t) => {
  const server = await ownServer(t, { delivery: "standard" });
  const { client } = realClient(t, server);
  const feed = record(client, "/*");
  await feed.live();
  const publisher = realClient(t, server, { cutAt: nth(1, ({ op }) => op === "published") }).client;
  const results = await Promise.all([publisher.publish("/a", 1), publisher.publish("/b", 2)]);
  assert.ok(results.every(({ duplicate }) => duplicate), "keys hold where the server makes a message standard");
  await until(() => feed.messages.length === 2);
  await during(client, async () => {
    await server.publish("/b", 3);
    await server.publish("/b", 4);
  });
  await feed.live();
  assert.deepEqual([feed.data(), feed.resyncs()], [[1, 2, 4], ["no_history"]]);
});

test("publisher and subscriber stay exact through SIGKILL and SIGTERM, beside a dead server", async (t) => {
  const server = await ownServer(t);
  const urls = [`http://127.0.0.1:${await freePort()}`, server.url];
  const feed = record(realClient(t, server, { urls }).client, "/storm");
  await feed.live();

  const { client } = realClient(t, server, { urls });
  const published = [];
  const timer = setInterval(() => published.push(client.publish("/storm", published.length + 1)), 1);
  t.after(() => clearInterval(timer));
  for (const signal of ["SIGKILL", "SIGTERM", "SIGKILL"]) {
    const target = published.length + 20;
    await until(() => feed.messages.length >= target);
    await server.restart(signal);
  }
  clearInterval(timer);
  await Promise.all(published);
  await until(() => feed.messages.length >= published.length);
  assert.deepEqual(feed.data(), range(1, published.length));
});
