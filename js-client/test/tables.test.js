// Views and filters against the real server.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, before, test } from "node:test";
import { seeded } from "./support/random.js";
import { ownServer, range, realClient, record, until } from "./support/real.js";
import { mintToken, startServer } from "./support/server.js";

let server;
before(async () => (server = await startServer({ config: { limits: { tail_bytes: "1MiB" } } })));
after(() => server.stop());

const live = (view) => until(() => view.status.state === "live");
const texts = (view) => view.rows.map(({ subject, raw }) => `${subject} ${raw}`);

/** Returns about 1 KB of JSON that compresses no better than a real order. */
function order(random, id) {
  const word = () => random.pick(["steel", "copper", "bracket", "valve", "hinge", "washer", "sealed", "large", "north", "depot", "pallet", "spare"]);
  const line = () => ({ sku: `SKU-${random.below(1e6)}`, name: `${word()} ${word()} ${word()}`, quantity: random.below(100), unit_price: random.below(1e5) / 100, note: null });
  return { id, total: random.below(1e6) / 100, status: "open", customer: { name: `${word()} ${word()}`, tier: random.below(4) }, lines: range(1, 10).map(line), filled: 0 };
}

for (const qos of ["guaranteed", "standard"]) {
  test(`a table of 2,000 ${qos} rows of 1 KB costs few bytes to load, to follow and to resume`, async (t) => {
    const server = await ownServer(t);
    const random = seeded(1);
    const orders = new Map(range(1000, 2999).map((id) => [`/orders/${id}`, order(random, id)]));
    const subjects = [...orders.keys()];
    const publisher = realClient(t, server).client;
    const publish = (names) => publisher.publishBatch(names.map((subject) => ({ subject, data: orders.get(subject), deleted: !orders.has(subject), qos })));
    const change = (names) => {
      for (const name of names) Object.assign(orders.get(name), { total: random.below(1e6) / 100, filled: random.below(1000) });
      return publish(names);
    };
    await publish(subjects);

    const { client, traffic } = realClient(t, server);
    const view = client.view("/orders/*");
    async function costs(what, most, action, count = 1) {
      const before = traffic();
      await action();
      await live(view);
      const bytes = Math.round((traffic() - before) / count);
      t.diagnostic(`${what}: ${bytes} bytes`);
      assert.deepEqual(texts(view), [...orders].map(([subject, data]) => `${subject} ${JSON.stringify(data)}`));
      assert.ok(bytes <= most, `${what}: ${bytes} bytes`);
    }

    await costs("first load", 700_000, () => {});
    await costs("each update", 70, async () => {
      // At 1,000 updates a second, a round of 16 ms has 16.
      for (const round of range(0, 9)) {
        const names = range(0, 15).map((i) => subjects[((round * 16 + i) * 37) % 2000]);
        await change(names);
        await until(() => view.messages.get(names[15]).raw === JSON.stringify(orders.get(names[15])));
      }
    }, 160);
    await costs("reconnect, nothing changed", 2000, () => {
      client.pause();
      client.resume();
    });
    await costs("reconnect after 20 changes, 5 deletions and a restart", 30_000, async () => {
      client.pause();
      await change(subjects.slice(100, 120));
      for (const name of subjects.slice(0, 5)) orders.delete(name);
      await publish(subjects.slice(0, 5));
      await server.restart("SIGTERM");
      client.resume();
    });
  });
}

test("a view that fails over to a server with other rows has exactly those", async (t) => {
  const other = await ownServer(t);
  for (const name of ["a", "b"]) await other.publish(`/failover/${name}`, "first");
  for (const name of ["b", "c"]) await server.publish(`/failover/${name}`, "second");
  await other.publish("/failover/newest", "first");
  const { client } = realClient(t, server, { urls: [{ url: other.url, weight: 1e9 }, server.url] });
  const views = [client.view("/failover/*"), client.view("/failover/*", { limit: 5 })];
  await until(() => views.every(({ total }) => total === 3));
  await other.kill();
  await until(() => views.every(({ total }) => total !== 3));
  for (const view of views) assert.deepEqual(texts(view), ['/failover/b "second"', '/failover/c "second"']);
});

test("views on a stalled link fall behind, and then have the latest rows", async (t) => {
  let behind = false;
  const cutAt = ({ op }) => void (behind ||= op === "behind");
  const { client, sockets } = realClient(t, server, { cutAt });
  const views = [client.view("/stall/*"), client.view("/stall/*", { order_by: ["$subject"] })];
  await Promise.all(views.map(live));
  sockets[0].pause();
  const latest = [];
  for (const n of range(0, 39)) await server.publish(`/stall/${n % 10}`, (latest[n % 10] = randomBytes(100_000).toString("base64")));
  await server.delete("/stall/9");
  latest.pop();
  sockets[0].resume();
  await until(() => views.every(({ rows }) => rows.length === 9 && rows.every(({ data }, i) => data === latest[i])));
  assert.deepEqual([behind, sockets.length], [true, 1]);
});

test("an unknown operator is named, and the view goes on to the next query", async (t) => {
  for (const n of range(1, 3)) await server.publish(`/typo/${n}`, { n });
  const { client, errors } = realClient(t, server);
  const view = client.view("/typo/*", { order_by: ["-n"] });
  const numbers = () => view.rows.map(({ data }) => data.n);
  await live(view);
  view.update({ where: { n: { $above: 1 } } });
  await live(view);
  assert.match(view.error.message, /\$above/);
  await server.publish("/typo/4", { n: 4 });
  await until(() => view.total === 4);
  view.update({ where: { n: { $gt: 2 } } });
  await live(view);
  assert.deepEqual([numbers(), view.error, errors.length], [[4, 3], undefined, 1]);
});

test("a filtered subscription gets what matches and real deletions, and none for a subject that stopped matching", async (t) => {
  const { client } = realClient(t, server);
  for (const n of range(1, 3)) await server.publish(`/filter/${n}`, { open: n < 3 });
  const feed = record(client, "/filter/*", { where: { open: true }, conflate_ms: 5 });
  await feed.live();
  client.pause();
  await server.publish("/filter/1", { open: false });
  client.resume();
  await feed.live();
  await server.delete("/filter/2");
  await until(() => feed.data().includes("deleted /filter/2"));
  assert.deepEqual(feed.data(), [{ open: true }, { open: true }, "deleted /filter/2"]);
});

test("a stored cursor belongs to its filter", async (t) => {
  const stored = new Map();
  const cursorStore = { getItem: (key) => stored.get(key), setItem: (key, cursor) => stored.set(key, cursor) };
  const load = async (where) => {
    const { client } = realClient(t, server);
    const feed = record(client, "/stored", { where, cursorStore, snapshot: "none" });
    await feed.live();
    client.close();
    return feed.data().map(({ n }) => n);
  };
  for (const where of [{ n: 1, on: true }, { n: 2 }, undefined]) await load(where);
  for (const n of [1, 2]) await server.publish("/stored", { n, on: true });
  assert.deepEqual([await load({ on: true, n: 1 }), await load({ n: 2 }), await load({})], [[1], [2], [1, 2]]);
});

test("a publish, a batch and a worker's ack can each delete", async (t) => {
  for (const n of range(1, 4)) await server.publish(`/delete/${n}`, n);
  await server.api("PUT", "/v1/consumers/sweeper", { subject: "/sweep" });
  const token = mintToken({ permissions: { subscribe: ["/**"], publish: ["/**"], consume: ["sweeper"] } });
  const { client, errors } = realClient(t, server, { token });
  const view = client.view("/delete/*");
  await live(view);

  await client.publish("/delete/1", undefined, { deleted: true });
  await client.publish("/delete/2", null, { deleted: true, qos: "standard" });
  await client.publishBatch([{ subject: "/delete/3", deleted: true }, { subject: "/delete/5", data: null, deleted: false }]);
  await assert.rejects(client.publish("/delete/5", 0, { deleted: true }), { code: "bad_option", message: /no data/ });
  client.consume("sweeper", ({ data }, { ackWith }) => ackWith([{ subject: data, deleted: true }]));
  await client.publish("/sweep", "/delete/4");
  await until(() => !view.messages.has("/delete/4"));
  assert.deepEqual([texts(view), errors], [["/delete/5 null"], []]);
});
