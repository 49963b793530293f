// Views against a naive evaluation, under random use. SEEDS=1-50 runs more of it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { seeded } from "./support/random.js";
import { ownServer, range, realClient, until } from "./support/real.js";

const [firstSeed, lastSeed = firstSeed] = (process.env.SEEDS ?? "1-2").split("-").map(Number);

const SUBJECTS = [...range(1, 30), "é", "😀", "\uFFFD", 'a "b'].map((name) => `/rows/${name}`);

/** JSON that parsing and encoding again would change, or that a patch could cut in the wrong place. */
const ODD_VALUES = ["null", "9007199254740993", "1.50", "1e3", "-0", '"é"', '"è"', '"😀"', '"😁"', '"\uFEFF"', '"\uFEFFa"', '"\\u00e9\\n"', '{"2":1,"1":[null]}', '{"a":1,"a":2}', '{"x":0,"data":1}'];

/** Each with what it means. */
const FILTERS = new Map([
  [null, () => true],
  [{ rank: { $gte: 3 } }, ({ rank }) => rank >= 3],
  [{ "owner.name": { $contains: "AN" } }, ({ owner }) => /an/i.test(owner?.name ?? "")],
  [{ $or: [{ rank: { $in: [0, 1] } }, { owner: { $exists: false } }] }, ({ rank, owner }) => rank < 2 || !owner],
]);

const ORDERS = new Map([
  [null, () => 0],
  [["rank"], (a, b) => a.data.rank - b.data.rank],
  [["-rank", "-version"], (a, b) => b.data.rank - a.data.rank || b.data.version - a.data.version],
]);

const meaning = (table, part = null) => [...table].find(([key]) => isDeepStrictEqual(key, part))[1];

/** Returns all that match, in order. */
function evaluate(rows, { where, order_by }) {
  const compare = meaning(ORDERS, order_by);
  const match = meaning(FILTERS, where);
  return rows.filter(({ data }) => match(data)).sort((a, b) => compare(a, b) || Buffer.compare(Buffer.from(a.subject), Buffer.from(b.subject)));
}

/** Publishes at random, and knows what the server should have. */
class Model {
  /** Every text that was published, by its version. */
  published = [];
  #rows = new Map();

  constructor(random, client) {
    this.random = random;
    this.client = client;
  }

  get rows() {
    return [...this.#rows.values()].filter(({ expires_at = Infinity }) => expires_at > Date.now());
  }

  async change() {
    const drafts = range(0, this.random.below(8)).map(() => this.#draft());
    this.client.resume();
    await until(() => this.client.status.state === "open");
    // On a busy machine a message can expire on its way.
    const results = await this.client.publishBatch(drafts).catch((error) => assert.equal(error.code, "expired"));
    if (!results) return;
    for (const { subject, data: raw, deleted, retained, expires_at } of drafts) {
      if (deleted) this.#rows.delete(subject);
      else if (retained) this.#rows.set(subject, { subject, raw, data: JSON.parse(raw), expires_at });
    }
  }

  /** A crash may lose standard messages, and a wipe loses all. */
  async reload(server) {
    const { messages } = await server.api("GET", "/v1/snapshot/rows/*");
    this.#rows = new Map(messages.map((message) => [message.subject, { ...message, raw: this.published[message.data.version] }]));
  }

  #draft() {
    const { below, pick } = this.random;
    const common = { subject: pick(SUBJECTS), qos: pick(["guaranteed", "standard"]) };
    if (!below(7)) return { ...common, deleted: true };
    const filler = '"the same in every row, so that a patch is worth it, ünï"';
    const owner = pick(["", ',"owner":{"name":"Anna"}', ',"owner":{"name":"Bo"}']);
    const text = `{"version":${this.published.length},"odd":[${pick(ODD_VALUES)},${filler},${pick(ODD_VALUES)},${filler}],"rank":${below(6)}${owner}}`;
    this.published.push(text);
    return { ...common, data: text, raw: true, retained: below(10) > 0, expires_at: below(8) ? undefined : Date.now() + 100 + below(200) };
  }
}

/** Throws unless a view shows one whole result, of any moment. */
function assertWhole({ rows, messages, total, query }, published) {
  for (const { raw, data } of rows) {
    assert.equal(raw, published[data.version]);
    assert.deepEqual(data, JSON.parse(raw));
  }
  assert.deepEqual(rows, evaluate([...messages.values()], query));
  assert.ok(rows.length <= Math.min(total, query.limit ?? Infinity));
}

for (const seed of range(firstSeed, lastSeed)) {
  test(`views settle on the naive result through changes, queries, cuts, stalls and restarts, with seed ${seed}`, async (t) => {
    const random = seeded(seed);
    const server = await ownServer(t, { limits: { tail_bytes: "1MiB" }, delivery: seed % 4 ? "guaranteed" : "standard" });
    const model = new Model(random, realClient(t, server).client);
    let framesToCut = -1;
    const seen = { patch: 0, digest: 0, sums: 0, total: 0 };
    const cutAt = (frame) => {
      for (const field in seen) seen[field] += field in frame;
      return framesToCut-- === 0;
    };
    const { client, sockets, errors } = realClient(t, server, { cutAt });
    const openSocket = () => sockets.findLast((socket) => socket.readyState === socket.OPEN);

    const randomParts = () => Object.entries({ where: [...FILTERS.keys()], order_by: [...ORDERS.keys()], limit: [null, 0, 3, 8], offset: [null, 0, 2, 5] }).map(([part, values]) => [part, random.pick(values)]);
    const start = (conflate_ms, query) => ({ view: client.view("/rows/*", { conflate_ms, ...query }), query });
    const plain = [undefined, 0, 40].map((period) => start(period, {}));
    const queried = [undefined, 0, 40].map((period) => start(period, Object.fromEntries(randomParts())));
    const viewers = [...plain, ...queried];
    for (const viewer of viewers) {
      viewer.copy = new Map();
      viewer.view.watch((changed) => {
        assertWhole(viewer.view, model.published);
        for (const subject of changed) viewer.copy.set(subject, viewer.view.messages.get(subject));
      });
    }

    function update() {
      const { view, query } = random.pick(queried);
      const parts = random.below(5) ? randomParts().filter(() => random.below(2)) : randomParts().map(([part]) => [part, null]);
      Object.assign(query, Object.fromEntries(parts));
      view.update(Object.fromEntries(parts));
    }

    async function restart(signal, wipe) {
      client.pause();
      await model.change();
      await server.kill(signal);
      if (wipe) await server.wipe();
      await server.start();
      if (signal === "SIGKILL") await model.reload(server);
      await model.change();
      client.resume();
    }

    async function settle() {
      framesToCut = -1;
      openSocket()?.resume();
      for (const { view, query, copy } of viewers) {
        const actual = () => [view.status.state, view.total, view.rows.map(({ subject, raw }) => [subject, raw]), view.rows.every((row) => copy.get(row.subject) === row), [...copy.values()].filter(Boolean).length];
        const expected = () => {
          const all = evaluate(model.rows, query);
          const rows = all.slice(query.offset ?? 0).slice(0, query.limit ?? Infinity);
          return ["live", all.length, rows.map(({ subject, raw }) => [subject, raw]), true, rows.length];
        };
        await until(() => errors.length || isDeepStrictEqual(actual(), expected())).catch(() => assert.deepEqual(actual(), expected(), JSON.stringify(query)));
        assert.deepEqual(errors, []);
      }
    }

    const steps = [
      ...Array(7).fill(() => model.change()),
      update,
      update,
      () => sleep(random.below(20)),
      () => (framesToCut = random.below(40)),
      ...["pause", "resume", "terminate"].map((action) => () => openSocket()?.[action]()),
    ];
    for (const ending of [() => {}, () => restart("SIGTERM"), () => {}, () => restart("SIGKILL"), () => restart("SIGKILL", true), () => {}]) {
      for (let i = 0; i < 30; i++) await random.pick(steps)();
      await ending();
      await settle();
    }
    t.diagnostic(`frames with each field: ${JSON.stringify(seen)}`);
    assert.ok(seen.patch && seen.digest && seen.total);
  });
}
