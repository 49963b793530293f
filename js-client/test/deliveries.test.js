// Superseding, replies and delivery reports, with the real server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { nth, ownServer, realClient, until } from "./support/real.js";
import { freePort, mintToken } from "./support/server.js";

const config = { consumer_templates: [{ name: "dev-{sub}", subjects: ["/fleet/{sub}/*", "/fleet/all/*"], max_age: "7d" }] };

/** Starts a server with the consumers of those vans, which have a stop waiting. */
async function fleet(t, ...vans) {
  const server = await ownServer(t, config);
  await Promise.all(vans.map((sub) => server.api("PUT", `/v1/consumers/dev-${sub}`, {})));
  const { seq } = await server.publish("/fleet/all/stop", true);
  const van = (sub, handler, { cutAt, ...options } = {}) => {
    const made = realClient(t, server, { token: mintToken({ sub, permissions: { consume: [`dev-${sub}`] } }), cutAt });
    made.client.consume(`dev-${sub}`, handler, options);
    return made;
  };
  return { server, seq, van, ...realClient(t, server) };
}

const states = ({ deliveries }) => deliveries.map(({ consumer, state, reply }) => [consumer, state, reply]);

/** Records the address of every request that the SDK makes for a report. */
function spyOnReports(t) {
  const { mock } = t.mock.method(globalThis, "fetch");
  return () => mock.calls.map((call) => new URL(call.arguments[0])).filter(({ pathname }) => pathname.includes("/deliveries/"));
}

test("a publish cancels what it supersedes, and its report has the replies once all have answered", async (t) => {
  const { client, van } = await fleet(t, "7", "8");
  const drive = await client.publish("/fleet/7/drive", "north");
  const { seq } = await client.publish("/fleet/all/park", "here", { supersedes: ["/fleet/*/drive", "/fleet/all/stop"] });
  assert.deepEqual(states(await client.deliveries(drive.seq)), [["dev-7", "cancelled", undefined]]);
  assert.equal((await client.deliveries(seq, { waitMs: 20 })).counts.pending, 2);

  const done = client.deliveries(seq, { waitMs: 600_000 });
  van("7", ({ data }, { reply }) => reply({ parked: data }));
  van("8", (_, { reply }) => reply(false));
  assert.deepEqual(states(await done), [["dev-7", "acked", { parked: "here" }], ["dev-8", "acked", false]]);
});

test("a reply that cannot be sent is reported, and the message is acknowledged without it", async (t) => {
  const replies = { fits: "é".repeat(511), large: "é".repeat(512), number: 1n, torn: "\ud83d" };
  const { client, seq, van } = await fleet(t, ...Object.keys(replies));
  const vans = Object.entries(replies).map(([sub, value]) => van(sub, (_, { reply }) => reply(value)));
  const { deliveries } = await client.deliveries(seq, { waitMs: 20_000 });
  assert.deepEqual(deliveries.map(({ state, attempts }) => [state, attempts]), Array(4).fill(["acked", 1]));
  assert.deepEqual(deliveries.slice(0, 3).map(({ reply }) => reply), [replies.fits, undefined, undefined]);
  assert.deepEqual(vans.slice(0, 3).map(({ errors }) => errors.map(({ code }) => code)), [[], ["bad_request"], ["bad_request"]]);
});

test("a reply goes with the messages of ackWith, and is stored with the id", async (t) => {
  const { client, seq, server } = await fleet(t, "7");
  const added = [];
  const { client: device } = realClient(t, server, { token: mintToken({ sub: "7", permissions: { consume: ["dev-7"], publish: ["/log"] } }), cutAt: nth(1, ({ op }) => op === "ok") });
  const handler = (_, { reply, ackWith }) => {
    reply("stopped");
    return ackWith([{ subject: "/log", data: 1 }]);
  };
  device.consume("dev-7", handler, { processed: { has: () => false, add: (_, reply) => added.push(reply) } });
  await until(() => added.length);
  assert.deepEqual([added, states(await client.deliveries(seq))], [['"stopped"'], [["dev-7", "acked", "stopped"]]]);
  assert.equal((await server.api("GET", "/v1/history/log")).messages.length, 1);
});

test("a list is fetched to its last page, or up to its limit, and opens no socket", async (t) => {
  const { client, seq, sockets } = await fleet(t, "a", "b", "c", "d", "e");
  const { fetch } = globalThis;
  t.mock.method(globalThis, "fetch", (url, options) => {
    url.searchParams.set("limit", Math.min(2, url.searchParams.get("limit"))); // as if the fleet were large
    return fetch(url, options);
  });
  const listed = async (options) => {
    const { deliveries, next_page: next, counts } = await client.deliveries(seq, options);
    return [deliveries.map(({ consumer }) => consumer.at(-1)).join(""), next, counts.pending];
  };
  assert.deepEqual(await listed(), ["abcde", null, 5]);
  assert.deepEqual(await listed({ limit: 3 }), ["abc", "dev-c", 5]);
  assert.deepEqual(await listed({ page: "dev-c" }), ["de", null, 5]);
  assert.deepEqual(await listed({ limit: 0 }), ["", null, 5]);
  assert.deepEqual(await listed({ state: "acked" }), ["", null, 5]);
  assert.equal(sockets.length, 0);
});

test("following yields each change through a kill of the server, without polling, and ends when none is pending", async (t) => {
  const { client, seq, van, server } = await fleet(t, "7", "8");
  const requests = spyOnReports(t);
  const missing = [];
  const following = (async () => {
    for await (const { deliveries } of client.followDeliveries(seq, { state: "pending" })) missing.push(deliveries.map(({ consumer }) => consumer).join());
  })();
  await until(() => requests().length === 2);
  await sleep(200);
  assert.equal(requests().length, 2);

  van("7", () => {});
  await until(() => missing.at(-1) === "dev-8");
  await server.restart();
  van("8", () => {});
  await following;
  assert.deepEqual([...new Set(missing)], ["dev-7,dev-8", "dev-8", ""]);
});

test("a signal, closing the client and waitMs each end the following", async (t) => {
  const { client, seq } = await fleet(t, "7");
  const requests = spyOnReports(t);
  const waiting = async (options) => {
    const reports = client.followDeliveries(seq, options);
    await reports.next();
    const before = requests().length;
    const next = reports.next();
    await until(() => requests().length > before);
    return { next };
  };
  let count = 0;
  for await (const { counts } of client.followDeliveries(seq, { waitMs: 100 })) count += counts.pending;
  assert.equal(count, 1);

  const controller = new AbortController();
  const aborted = await waiting({ signal: controller.signal });
  controller.abort(new Error("enough"));
  await assert.rejects(aborted.next, /enough/);

  const closed = await waiting();
  client.close();
  await assert.rejects(closed.next, { code: "closed" });
  await assert.rejects(client.deliveries(seq), { code: "closed" });
});

test("a server that is away is passed over, and without another the read times out", async (t) => {
  const { server, seq } = await fleet(t, "7");
  const away = `http://127.0.0.1:${await freePort()}`;
  const requests = spyOnReports(t);
  const { client } = realClient(t, server, { urls: [{ url: away, weight: 1e9 }, server.url.replace("http", "ws")] });
  assert.equal((await client.deliveries(seq)).counts.pending, 1);
  assert.deepEqual(requests().map(({ origin }) => origin), [away, server.url]);
  await assert.rejects(realClient(t, { url: away }).client.deliveries(seq, { timeoutMs: 50 }), { code: "timeout" });
});

test("a token serves until it is refused, and is then renewed once", async (t) => {
  const { server, seq } = await fleet(t, "7");
  const expired = () => mintToken({ ttlMs: -3_600_000 });
  const script = [() => assert.fail("the login is down"), expired, mintToken];
  const { client, errors } = realClient(t, server, { token: () => script.shift()() });
  await client.deliveries(seq);
  await client.deliveries(seq);
  assert.deepEqual([script.length, errors.map(({ code }) => code)], [0, ["token_failed"]]);

  for (const token of [expired, expired()]) await assert.rejects(realClient(t, server, { token }).client.deliveries(seq), { code: "token_expired" });
});

test("what retrying cannot cure rejects at once", async (t) => {
  const { client, server, seq } = await fleet(t, "7");
  await assert.rejects(realClient(t, server, { token: mintToken({ publish: ["/other"] }) }).client.deliveries(seq), { code: "forbidden" });
  await assert.rejects(client.followDeliveries(999).next(), { code: "not_found" });
  await assert.rejects(client.deliveries(seq, { state: "done" }), { code: "bad_request" });
  for (const args of [[undefined], ["1/../../admin"], [seq, { wait: 1 }]]) await assert.rejects(client.deliveries(...args), { code: "bad_option" });
});
