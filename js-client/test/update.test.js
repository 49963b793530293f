import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { everyNth, ownServer, range, realClient } from "./support/real.js";
import { startServer } from "./support/server.js";

let server;
before(async () => (server = await startServer()));
after(() => server.stop());

const valueOf = async (client, subject) => (await client.snapshots(subject)).messages[0]?.data;

async function count(client, subject, times, onCount) {
  for (let i = 0; i < times; i++) {
    const { data } = await client.update(subject, (n = 0) => n + 1);
    onCount?.(data);
  }
}

test("if_seq fails with the current seq, and takes its batch with it", async (t) => {
  const { client } = realClient(t, server);
  const { seq } = await client.publish("/c/a", 1, { if_seq: 0 });
  await assert.rejects(client.publish("/c/a", 2, { if_seq: 0 }), { code: "conflict", seq });
  await assert.rejects(client.publishBatch([{ subject: "/c/b", data: 1 }, { subject: "/c/none", data: 1, if_seq: seq }]), { code: "conflict", seq: 0, index: 1 });
  assert.equal(await valueOf(client, "/c/b"), undefined);
  await assert.rejects(client.publish("/c/a", 2, { if_seq: NaN }), { code: "bad_option" });
});

test("calls that share a frame conflict only with what has taken effect", async (t) => {
  const { client } = realClient(t, server);
  const calls = [client.publish("/d/a", 1, { if_seq: 0 }), client.publish("/d/other", 1), client.publish("/d/a", 2, { if_seq: 0 })];
  const [won, , lost] = await Promise.allSettled(calls);
  assert.deepEqual([lost.reason.code, lost.reason.seq], ["conflict", won.value.seq]);

  // The batch fails for its second message, so its first is no rival of the call behind it.
  const doomed = client.publishBatch([{ subject: "/d/b", data: 1 }, { subject: "/d/a", data: 3, if_seq: 0 }]);
  await Promise.all([assert.rejects(doomed, { code: "conflict" }), client.publish("/d/b", 2, { if_seq: 0 })]);
});

for (const [writers, times] of [[2, 50], [20, 5]]) {
  test(`${writers} writers that count ${times} each reach 100, though answers are lost`, async (t) => {
    const subject = `/count/${writers}`;
    const clients = range(1, writers).map(() => realClient(t, server, { cutAt: everyNth(4, ({ op }) => op === "published") }).client);
    await Promise.all(clients.map((client) => count(client, subject, times)));
    assert.deepEqual((await clients[0].history(subject)).messages.map(({ data }) => data), range(1, 100));
  });
}

test("no count is lost or doubled through a kill", async (t) => {
  const own = await ownServer(t);
  const clients = range(1, 2).map(() => realClient(t, own).client);
  let restart;
  await Promise.all(clients.map((client) => count(client, "/count", 15, (n) => n === 10 && (restart = own.restart()))));
  await restart;
  assert.equal(await valueOf(clients[0], "/count"), 30);
});

test("one client's calls for a subject run in order, and each function once", async (t) => {
  const { client } = realClient(t, server);
  let calls = 0;
  const add = (n) => client.update(n % 2 ? "list" : "/list", async (list = []) => (calls++, [...list, n]), { headers: { n: `${n}` } });
  const results = await Promise.all(range(1, 20).map(add));
  assert.deepEqual([results.at(-1).data, calls], [range(1, 20), 20]);
  assert.equal(await client.update("/list", (_, message) => void assert.deepEqual([message.seq, message.headers], [results.at(-1).seq, { n: "20" }])), undefined);
});

test("a function that throws, hangs or is aborted ends only its own call", async (t) => {
  const { client } = realClient(t, server);
  const stop = new AbortController();
  const calls = [
    assert.rejects(client.update("/e", () => Promise.reject(new RangeError("no"))), RangeError),
    assert.rejects(client.update("/e", () => (stop.abort(), 1), { signal: stop.signal }), { name: "AbortError" }),
    assert.rejects(client.update("/e", () => new Promise(() => {}), { timeoutMs: 200 }), { code: "timeout" }),
    client.update("/e", (current) => current ?? "first"),
  ];
  assert.equal((await Promise.all(calls)).at(-1).data, "first");
});

test("a standard value, and a wrong call, get an error that says so", async (t) => {
  const { client } = realClient(t, server);
  await client.publish("/standard", 1, { qos: "standard" });
  await assert.rejects(client.update("/standard", (n) => n + 1), { code: "conflict", message: /is standard/ });
  await assert.rejects(client.update("/a/*", () => 1), { code: "bad_subject" });
  await assert.rejects(client.update("/a", 1), { code: "bad_option" });
  await assert.rejects(client.update("/a", () => 1, { if_seq: 1 }), { code: "bad_option" });
});
