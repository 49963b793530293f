import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { everyNth, nth, range, realClient, record, until } from "./support/real.js";
import { mintToken, startServer } from "./support/server.js";

let server;
before(async () => (server = await startServer({ config: { auth: { anonymous: { publish: ["/open"] } } } })));
after(() => server.stop());

const history = async (subject) => (await server.api("GET", `/v1/history${subject}?limit=10000`)).messages.map(({ data }) => data);

test("publishes whose answers are lost take effect once, in order", async (t) => {
  const { client } = realClient(t, server, { cutAt: everyNth(3, ({ op }) => op === "published") });
  const results = [];
  for (const round of range(0, 9)) results.push(...(await Promise.all(range(1, 20).map((i) => client.publish("/once", round * 20 + i)))));
  assert.deepEqual(await history("/once"), range(1, 200));
  assert.ok(results.some(({ duplicate }) => duplicate));
  assert.deepEqual(results.map(({ seq }) => seq), range(results[0].seq, results[0].seq + 199));
});

test("one bad publish fails alone, and a batch fails whole with the index", async (t) => {
  const { client } = realClient(t, server, { token: mintToken({ publish: ["/mixed"] }) });
  const batch = (...subjects) => client.publishBatch(subjects.map((subject) => ({ subject, data: "batch" })));
  const outcomes = await Promise.allSettled([
    client.publish("/mixed", 1),
    client.publish("/other", 2),
    batch("/mixed", "/other"),
    client.publish("/mixed", "x".repeat(600 << 10)),
    client.publish("/mixed", "x".repeat(5 << 20)),
    batch("/mixed", "/mixed"),
    batch(),
  ]);
  assert.deepEqual(outcomes.map(({ reason }) => reason?.code), [undefined, "forbidden", "forbidden", "too_large", "too_large", undefined, undefined]);
  assert.equal(outcomes[2].reason.index, 1);
  assert.doesNotMatch(outcomes[2].reason.message, /index/);
  assert.equal(outcomes[5].value.length, 2);
  assert.deepEqual(await history("/mixed"), [1, "batch", "batch"]);
});

test("a burst of small publishes is not refused for the size of their shared answer", async (t) => {
  const refusals = [];
  const { client } = realClient(t, server, { cutAt: (frame) => void (frame.op === "error" && refusals.push(frame)) });
  const subject = "/plant/rotterdam/line-4/oven-2/temperature";
  const results = await Promise.all(range(1, 10_000).map((i) => client.publish(subject, i)));
  assert.deepEqual(results.map(({ seq }) => seq), range(results[0].seq, results[0].seq + 9999));
  assert.deepEqual(refusals, []);
});

test("a publish fails alone even if the server cannot say which one is at fault", async (t) => {
  const { client } = realClient(t, server);
  const unreadable = "[".repeat(15_000) + "]".repeat(15_000);
  const outcomes = await Promise.allSettled(["1", "2", unreadable, "3"].map((text) => client.publish("/unblamed", text, { raw: true })));
  assert.deepEqual(outcomes.map(({ reason }) => reason?.code), [undefined, undefined, "bad_request", undefined]);
  assert.deepEqual(await history("/unblamed"), [1, 2, 3]);
});

test("an application's own key holds across clients", async (t) => {
  const publish = (data) => realClient(t, server).client.publish("/keyed", data, { idempotency_key: "order 7" });
  assert.equal((await publish(1)).duplicate, false);
  assert.equal((await publish(1)).duplicate, true);
  await assert.rejects(publish(2), { code: "idempotency_conflict" });
});

test("payloads arrive unchanged, live and as snapshots", async (t) => {
  const { client } = realClient(t, server);
  const live = record(client, "/payload/*");
  const bytes = Uint8Array.from(range(0, 300_000));
  const values = [0, false, null, "", 'a,"data":\u2028🚚', { data: { data: [] } }, bytes, new Uint8Array()];
  const big = '{"id":9007199254740993,"price":1.10}';
  await Promise.all([
    ...values.map((value, i) => client.publish(`/payload/${i},"data":`, value)),
    client.publish("/payload/8", new DataView(bytes.buffer, 1, 2)),
    client.publish("/payload/9", big, { raw: true, reply_to: "/$inbox/alice/x" }),
  ]);

  for (const feed of [live, record(client, "/payload/*")]) {
    await until(() => feed.messages.length === 10);
    assert.deepEqual(feed.data().slice(0, 9), [...values, Uint8Array.of(1, 2)]);
    assert.deepEqual(feed.messages.slice(0, 6).map(({ raw }) => JSON.parse(raw)), values.slice(0, 6));
    assert.equal(feed.messages[9].raw, big);
  }
});

async function respond(t, subject) {
  const { client } = realClient(t, server, { token: mintToken({ sub: "service", publish: [] }) });
  const responder = client.subscribe(subject, ({ data, reply_to }) => client.publish(reply_to, data * 2));
  await until(() => responder.status.state === "live");
}

test("a request carries its data as it was at the call", async (t) => {
  const { client } = realClient(t, server);
  const responder = client.subscribe("/echo", ({ reply_to, data }) => client.publish(reply_to, data));
  await until(() => responder.status.state === "live");
  const [query, bytes] = [{ page: 1 }, Uint8Array.of(1)];
  const answers = [client.request("/echo", query), client.request("/echo", bytes)];
  query.page = bytes[0] = 2;
  assert.deepEqual((await Promise.all(answers)).map(({ data }) => data), [{ page: 1 }, Uint8Array.of(1)]);
});

test("each request gets its own answer, and leaves no snapshot", async (t) => {
  await respond(t, "/double");
  const { client } = realClient(t, server, { token: mintToken({ sub: "auth0|a/b*", subscribe: [] }) });
  const answers = await Promise.all(range(1, 20).map((n) => client.request("/double", n)));
  assert.deepEqual(answers.map(({ data }) => data), range(1, 20).map((n) => n * 2));
  assert.deepEqual((await server.api("GET", "/v1/snapshot/double")).messages, []);
});

for (const lost of ["subscribed", "synced", "published", "message"]) {
  test(`a request survives the loss of its ${lost} frame`, async (t) => {
    await respond(t, `/lost/${lost}`);
    const { client, sockets } = realClient(t, server, { cutAt: nth(1, ({ op }) => op === lost) });
    assert.equal((await client.request(`/lost/${lost}`, 21)).data, 42);
    assert.deepEqual(await history(`/lost/${lost}`), [21]);
    assert.equal(sockets.length, 2);
  });
}

test("a request fails without an answer, a grant or an inbox", async (t) => {
  const { client } = realClient(t, server, { token: mintToken({ publish: ["/nobody"] }) });
  await assert.rejects(client.request("/nobody", 1, { timeoutMs: 100 }), { code: "timeout" });
  await assert.rejects(client.request("/other", 1), { code: "forbidden" });
  await assert.rejects(realClient(t, server, { token: undefined }).client.request("/open", 1), { code: "forbidden", message: /inbox/ });
});
