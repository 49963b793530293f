// Senders, headers and text that grows, on each way by which the SDK gets a message.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { everyNth, range, realClient, record, until } from "./support/real.js";
import { mintToken, startServer } from "./support/server.js";

let server;
before(async () => (server = await startServer({ config: { subjects: [{ match: "/**", sender: true }] } })));
after(() => server.stop());

const workerToken = () => mintToken({ permissions: { subscribe: ["/**"], publish: ["/**"], consume: ["names", "acks"] } });

/** What a handler makes of pieces and whole texts. */
const textOf = (messages) => messages.reduce((text, { append, data }) => (append ? text + data : data), "");

test("from, headers and raw are exact everywhere, whatever the headers are named", async (t) => {
  const { client, sockets } = realClient(t, server, { token: workerToken });
  const headers = JSON.parse('{"a":",\\"data\\":","data":"1","patch":"2","__proto__":"3","data_base64":"4","raw":"5","deleted":"6"}');
  const raw = '{"id":9007199254740993,"data":1.50}';
  await server.api("PUT", "/v1/consumers/names", { subject: "/names" });
  const jobs = [];
  client.consume("names", (job) => jobs.push(job));
  const { messages, live } = record(client, "/names");
  await live();
  const frames = [];
  sockets[0].on("message", (text) => frames.push(...String(text).split("\n")));
  const views = [{}, { conflate_ms: 0 }, { limit: 1 }].map((options) => client.view("/names", options));

  await client.publish("/names", raw, { raw: true, headers });
  await until(() => jobs.length && messages.length && views.every(({ rows }) => rows.length));
  const listed = [await client.history("/names"), await client.snapshots("/names")].map((page) => page.messages[0]);
  for (const message of [messages[0], jobs[0], ...views.map(({ rows }) => rows[0]), ...listed]) {
    assert.deepEqual([message.from, Object.entries(message.headers), message.raw], ["alice", Object.entries(headers), raw]);
  }

  const cutAsRelease1 = (text) => text.slice(text.indexOf(',"data":') + ',"data":'.length, -1);
  assert.deepEqual(new Set(frames.filter((text) => JSON.parse(text).op === "message").map(cutAsRelease1)), new Set([raw]));
  await assert.rejects(client.publish("/names", 1, { headers: new Headers({ a: "b" }) }), { code: "bad_option" });
  await assert.rejects(client.publish("/names", 1, { from: "bob" }), { code: "bad_option" });
});

test("requests and acks take the new options, and a worker hears of its conflict", async (t) => {
  const { client, errors } = realClient(t, server, { token: workerToken });
  const { seq } = await client.publish("/acks/total", 1);
  await server.api("PUT", "/v1/consumers/acks", { subject: "/acks/in", backoff: { initial_ms: 1 } });
  client.consume("acks", ({ attempt, headers, reply_to }, { ackWith }) =>
    ackWith([{ subject: "/acks/total", data: 2, if_seq: attempt > 1 ? seq : 0 }, { subject: "/acks/log", data: "done", append: true }, { subject: reply_to, data: attempt, headers }]),
  );
  const answer = await client.request("/acks/in", 1, { headers: { trace: "7" } });
  assert.deepEqual([answer.data, answer.headers, errors.map((error) => [error.code, error.seq])], [2, { trace: "7" }, [["conflict", seq]]]);
});

test("pieces arrive once and in order through breaks, and every view shows the whole text", async (t) => {
  const writer = realClient(t, server, { cutAt: everyNth(3, ({ op }) => op === "published") }).client;
  const { client, errors } = realClient(t, server, { cutAt: everyNth(41, ({ op }) => op === "message") });
  const pieces = range(1, 120).map((n) => `${n} é"\\\n😀`);
  const whole = pieces.join("");
  const readers = [];
  const views = [];
  const published = [];
  for (const [i, piece] of pieces.entries()) {
    if (i % 50 === 0) {
      readers.push(record(client, "/text"));
      for (const options of [{}, { conflate_ms: 0 }, { limit: 1 }, { limit: 1, conflate_ms: 0 }]) {
        const view = client.view("/text", options);
        view.watch(() => assert.ok(view.rows.every(({ data, append }) => whole.startsWith(data) && !append)));
        views.push(view);
      }
      await readers.at(-1).live();
    }
    published.push(writer.publish("/text", piece, { append: true }));
    if (i % 10 === 0) await published.at(-1);
  }
  await Promise.all(published);
  await until(() => views.every(({ rows }) => rows[0]?.raw === JSON.stringify(whole)) && readers.every(({ messages }) => textOf(messages) === whole));
  assert.deepEqual((await writer.history("/text")).messages.map(({ data }) => data), pieces);
  assert.deepEqual(errors, []);
});

test("the whole text follows a replay of its pieces, even if it is the one piece", async (t) => {
  const { client } = realClient(t, server);
  await client.publish("/one", "all", { append: true });
  const { messages, live } = record(client, "/one", { last: 5 });
  await live();
  assert.deepEqual(messages.map(({ type, append, data }) => [type, append, data]), [["historical", true, "all"], ["snapshot", undefined, "all"]]);
});

test("a character that is cut in two is whole again in the text", async (t) => {
  const { client } = realClient(t, server);
  const { messages, live } = record(client, "/halves");
  const view = client.view("/halves");
  await live();
  const text = `${"long enough for a patch ".repeat(20)}😀!`;
  await client.publish("/halves", text.slice(0, -2), { append: true });
  await until(() => view.rows.length);
  await client.publish("/halves", text.slice(-2), { append: true });
  await until(() => view.rows[0].data === text && textOf(messages) === text);
  assert.equal((await client.snapshots("/halves")).messages[0].data, text);
});

test("a short piece does not get into a full outbox behind a long one that did not", async (t) => {
  const { client } = realClient(t, server, { outboxBytes: 1000 });
  const pieces = ["one ", "two ".repeat(300), "three"];
  const outcomes = await Promise.allSettled(pieces.map((piece) => client.publish("/full", piece, { append: true })));
  assert.deepEqual(outcomes.map(({ reason }) => reason?.code), [undefined, undefined, "outbox_full"]);
  assert.equal((await client.snapshots("/full")).messages[0].data, pieces[0] + pieces[1]);
});
