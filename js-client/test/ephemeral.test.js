import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { fakeClient, HOUR, MINUTE, SECOND } from "./support/fake.js";
import { nth, ownServer, range, realClient, until } from "./support/real.js";
import { mintToken, startServer } from "./support/server.js";

let server;
before(async () => (server = await startServer()));
after(() => server.stop());

const ephemeral = true;
const outcome = (promise) => promise.then(() => "published", ({ code }) => code);
const brief = ({ subject, data, deleted, if_seq }) => `${subject} ${deleted ? "deleted" : data}${if_seq === undefined ? "" : ` if ${if_seq}`}`;

/** A client whose server the test plays, with the code for ephemeral values loaded. */
async function scripted(t, options) {
  await import("../src/ephemerals.js");
  const { client, clock, accept, errors } = fakeClient(t, options);
  let socket;
  let seq = 0;
  let answered = 0;
  const settle = async () => {
    await import("../src/ephemerals.js");
    await clock.tickAsync(0);
  };
  const script = {
    client,
    clock,
    errors,
    async connect() {
      socket?.drop();
      client.resume();
      socket = await accept();
      answered = 0;
    },
    /** Returns the messages of the frame that awaits its answer. */
    async sent() {
      await settle();
      return socket.frames("publish")[answered]?.messages ?? [];
    },
    /** Answers that frame, with an error or with fields for each result, and returns what it had. */
    async answer({ code, ...fields } = {}) {
      const messages = await script.sent();
      if (!messages.length) return [];
      const { ref } = socket.frames("publish")[answered++];
      socket.receive(code ? { op: "error", ref, code, message: "no", ...fields } : { op: "published", ref, results: messages.map(() => ({ seq: ++seq, duplicate: false, ...fields })) });
      await settle();
      return messages.map(brief);
    },
    publish: (subject, data, fields) => outcome(client.publish(subject, data, fields)),
  };
  await script.connect();
  return script;
}

test("the latest value of each subject is set again, ahead of what waits", async (t) => {
  const { client, publish, answer, connect } = await scripted(t);
  client.publishBatch(["/kept", "/replaced", "/deleted", "/signalled", "/refused"].map((subject) => ({ subject, data: 1, ephemeral })));
  publish("kept", 2, { ephemeral, qos: "standard" });
  publish("/replaced", 2);
  publish("/deleted", null, { deleted: true });
  publish("/signalled", 2, { retained: false });
  await answer();
  publish("/refused", 2, { ephemeral });
  await answer({ code: "too_large" });
  assert.deepEqual(await answer(), []);

  for (const round of [1, 2]) {
    client.pause();
    publish("/queued", round);
    await connect();
    assert.deepEqual([...(await answer()), ...(await answer()), ...(await answer())], ["/signalled 1", "/refused 1", "/kept 2", `/queued ${round}`]);
  }
});

test("what is set again has the same text and headers, no supersedes, and one key until it is answered", async (t) => {
  const { publish, answer, connect, sent } = await scripted(t);
  const headers = JSON.parse('{"z":"é","data":"d","7":"n","__proto__":"p"}');
  publish("/a", { data: 1 }, { ephemeral, headers, idempotency_key: "k", idempotency_ttl_ms: HOUR, supersedes: ["/a"] });
  publish("/b", Uint8Array.of(1), { ephemeral });
  await answer();
  await connect();
  const first = await sent();
  const keys = first.map(({ idempotency_key }) => ({ idempotency_key, idempotency_ttl_ms: 2 * MINUTE }));
  assert.deepEqual(first, [{ subject: "/a", ephemeral, headers, data: { data: 1 }, ...keys[0] }, { subject: "/b", ephemeral, data_base64: "AQ==", ...keys[1] }]);
  assert.notEqual(keys[0].idempotency_key, "k");
  await connect();
  assert.deepEqual(await sent(), first);
  await answer();
  await connect();
  assert.notEqual((await sent())[0].idempotency_key, keys[0].idempotency_key);
});

test("the last word while offline counts, though its call fails", async (t) => {
  const { client, clock, publish, answer, connect } = await scripted(t);
  client.pause();
  const first = publish("/cursor", 0, { ephemeral, qos: "standard" });
  await connect();
  assert.deepEqual([await first, await answer()], ["disconnected", ["/cursor 0"]]);

  publish("/left", 1, { ephemeral });
  await answer();
  client.pause();
  const stop = new AbortController();
  for (const n of range(1, 50)) publish("/cursor", n, { ephemeral, qos: "standard" });
  publish("/member", 1, { ephemeral });
  publish("/left", null, { deleted: true });
  publish("/lock", 1, { ephemeral, if_seq: 0 });
  publish("/withdrawn", 1, { ephemeral, signal: stop.signal });
  publish("/typing", 1, { ephemeral, qos: "standard", expires_at: new Date(Date.now() + 5 * SECOND) });
  stop.abort();
  await clock.tickAsync(2 * MINUTE);
  await connect();
  assert.deepEqual(await answer(), ["/cursor 50", "/member 1"]);
});

test("a standard value that is given while an older one waits has the last word", async (t) => {
  const { client, publish, answer, connect } = await scripted(t);
  client.pause();
  publish("/a", 1, { ephemeral });
  publish("/a", 2, { ephemeral, qos: "standard" });
  await connect();
  assert.deepEqual([await answer(), await answer(), await answer()], [["/a 1"], ["/a 2"], []]);
});

test("a lost answer neither brings back an old value nor loses a new one", async (t) => {
  const { publish, answer, connect, sent } = await scripted(t);
  publish("/a", 1, { ephemeral });
  await answer();
  publish("/a", 2);
  publish("/b", 2, { ephemeral, idempotency_key: "k" });
  await sent();
  await connect();
  assert.deepEqual([await answer({ duplicate: true }), await answer()], [["/a 2", "/b 2"], []]);

  // The application's own repeat is no news, but for a value from before a reload.
  publish("/c", 0, { ephemeral, idempotency_key: "earlier" });
  publish("/b", 0, { ephemeral, idempotency_key: "earlier" });
  await answer({ duplicate: true, seq: 7 });
  await connect();
  assert.deepEqual(await answer(), ["/b 2", "/c 0 if 7"]);
});

test("a value is retried through an outage, and given up with a report if it is refused", async (t) => {
  const { clock, errors, publish, answer, connect } = await scripted(t);
  publish("/a", 1, { ephemeral });
  publish("/b", 1, { ephemeral });
  await answer();
  await connect();
  await answer({ code: "unavailable", retry: true, retry_after_ms: 10 });
  await clock.tickAsync(20);
  assert.deepEqual([await answer({ code: "forbidden", index: 0 }), await answer()], [["/a 1", "/b 1"], ["/b 1"]]);
  await connect();
  assert.deepEqual([await answer(), errors.map(({ code, subject }) => [code, subject])], [["/b 1"], [["forbidden", "/a"]]]);
});

test("a lock is kept or taken if it is free, and is released by the seq that its holder knows", async (t) => {
  const { publish, answer, connect, sent } = await scripted(t);
  publish("/lock", "me", { ephemeral, if_seq: 0 });
  await answer();
  await connect();
  assert.deepEqual(await answer(), ["/lock me if 1"]);
  await connect();
  assert.deepEqual(await answer({ code: "conflict", seq: 0, index: 0 }), ["/lock me if 2"]);
  await sent();
  publish("/lock", null, { deleted: true, if_seq: 1 });
  assert.deepEqual([await answer(), await answer()], [["/lock me if 0"], ["/lock deleted if 3"]]);
  await connect();
  assert.deepEqual(await answer(), []);
});

test("a lock that was released while offline is not taken again", async (t) => {
  const { client, publish, answer, connect } = await scripted(t);
  publish("/lock", "me", { ephemeral, if_seq: 0 });
  await answer();
  client.pause();
  publish("/lock", null, { deleted: true, if_seq: 1 });
  await connect();
  assert.deepEqual([await answer({ code: "conflict", seq: 0, index: 0 }), await answer()], [["/lock deleted if 1"], []]);
});

test("the values that are kept are bounded, and need no room in the outbox", async (t) => {
  const { errors, publish, answer, connect } = await scripted(t, { outboxBytes: 1 << 20 });
  for (const n of range(1, 17)) {
    publish(`/${n}`, "x".repeat(500_000), { ephemeral });
    await answer();
  }
  await connect();
  let restored = 0;
  while ((await answer()).length) restored++;
  assert.deepEqual([restored, errors.map(({ code, subject }) => [code, subject])], [16, [["outbox_full", "/1"]]]);
});

const values = async (client, pattern) => (await client.snapshots(pattern)).messages.map(({ raw }) => raw).join();

test("values go with a pause, and come back after it and after a kill", async (t) => {
  const own = await ownServer(t);
  const { client, errors } = realClient(t, own, { cutAt: nth(1, ({ op }) => op === "published") });
  await client.publish("/m/a", "1.50", { ephemeral, raw: true });
  await client.publish("/m/b", 2, { ephemeral, qos: "standard" });
  const has = (text) => until(async () => (await values(client, "/m/*")) === text);
  await has("1.50,2");
  client.pause();
  await has("");
  client.resume();
  await has("1.50,2");

  const restart = Date.now();
  await own.restart();
  await until(async () => (await client.snapshots("/m/*")).messages.filter(({ time }) => time >= restart).length === 2);
  client.close();
  const other = realClient(t, own).client;
  await until(async () => !(await values(other, "/m/*")));
  assert.deepEqual(errors, []);
});

test("a lock that another has taken meanwhile stays theirs", async (t) => {
  const [first, second] = [realClient(t, server), realClient(t, server)];
  await first.client.update("/lock", (holder) => holder ?? "first", { ephemeral });
  first.client.pause();
  await until(() => second.client.update("/lock", (holder) => (holder ? undefined : "second"), { ephemeral }));
  first.client.resume();
  await until(() => first.errors.length);
  assert.deepEqual([first.errors[0].code, first.errors[0].subject, await values(first.client, "/lock")], ["conflict", "/lock", '"second"']);
});

test("an ack sets and replaces ephemeral values too", async (t) => {
  const { client } = realClient(t, server, { token: mintToken({ permissions: { subscribe: ["/**"], publish: ["/**"], consume: ["jobs"] } }) });
  await server.api("PUT", "/v1/consumers/jobs", { subject: "/jobs" });
  await client.publish("/w/idle", "idle", { ephemeral });
  const worker = client.consume("jobs", (_, { ackWith }) => ackWith([{ subject: "/w/idle", deleted: true }, { subject: "/w/busy", data: "busy", ephemeral }]));
  await client.publish("/jobs", 1);
  await until(async () => (await values(client, "/w/*")) === '"busy"');
  await worker.close();
  client.pause();
  await until(async () => !(await values(client, "/w/*")));
  client.resume();
  await client.publish("/barrier", 1);
  assert.equal(await values(client, "/w/*"), '"busy"');
});

test("an update or a renewal that is made during a break meets the client's own value", async (t) => {
  const { client } = realClient(t, server);
  const other = realClient(t, server).client;
  const values = async () => (await other.snapshots("/own/*")).messages.map(({ data }) => data);
  const add = (tag) => client.update("/own/tags", (tags = []) => [...tags, tag], { ephemeral });
  await add("a");
  const { seq } = await client.publish("/own/lock", 1, { ephemeral, if_seq: 0 });
  client.pause();
  while ((await values()).length) continue;

  let read = false;
  const waiting = [
    client.update("/own/tags", (tags = []) => ((read = true), [...tags, "b"]), { ephemeral }),
    client.publish("/own/lock", 2, { ephemeral, if_seq: seq }),
  ];
  await until(() => read);
  client.resume();
  await Promise.all(waiting);
  assert.deepEqual(await values(), [2, ["a", "b"]]);
});
