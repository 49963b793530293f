import assert from "node:assert/strict";
import { test } from "node:test";
import { Tidegate } from "../src/tidegate.js";
import { fakeClient } from "./support/fake.js";

const url = "https://push.test";

test("bad options of a client name their fault", () => {
  for (const [options, message] of [
    [undefined, /must be an object/],
    [url, /must be an object/],
    [{}, /"url"/],
    [{ urls: [] }, /"urls"/],
    [{ url, urls: [url] }, /either/],
    [{ url: "localhost:8080" }, /must start with https:/],
    [{ url: "http://" }, /must start with https:/],
    [{ urls: [{ weight: 1 }] }, /must start with https:/],
    [{ urls: [{ url, weight: 0 }] }, /"weight" must be a number above 0/],
    [{ url, tokn: "x" }, /unknown option "tokn"; use .*token/],
    [{ url, token: Promise.resolve("x") }, /string or a function/],
    [{ url, timeoutMs: Infinity }, /"timeoutMs"/],
    [{ url, retryMs: "5" }, /"retryMs"/],
  ]) {
    assert.throws(() => new Tidegate(options), { code: "bad_option", message });
  }
});

test("bad calls fail before anything is opened", async (t) => {
  const { client } = fakeClient(t);
  const cycle = {};
  cycle.self = cycle;
  for (const [call, code, message] of [
    [() => client.subscribe("/a/", () => {}), "bad_subject", /trailing slash/],
    [() => client.subscribe(undefined, () => {}), "bad_subject", /must be a string/],
    [() => client.subscribe("/a", { last: 1 }, () => {}), "bad_option", /before the options/],
    [() => client.subscribe("/a", { lane: "high" }), "bad_option", /unknown option "lane"/],
    [() => client.consume("a", { concurrency: 2 }, () => {}), "bad_option", /options/],
    [() => client.consume("a"), "bad_option", /must be a function/],
    [() => client.consume("a", () => {}, { concurrency: 0 }), "bad_option", /"concurrency"/],
    [() => client.consume("a", () => {}, { concurrency: 1.5 }), "bad_option", /"concurrency"/],
    [() => client.consume("a", () => {}, { processed: new Map() }), "bad_option", /like a Set/],
    [() => client.subscribe("/a", { last: 1, conflate_ms: 5 }), "bad_option", /no replay/],
    [() => client.view("/a", { last: 1 }), "bad_option", /unknown option "last"/],
    [() => client.view("/a", { initial: { messages: [] } }), "bad_option", /list of messages/],
    [() => client.publish("/a/*", 1), "bad_subject", /contains \*/],
    [() => client.publish("/a"), "bad_request", /must be JSON or bytes/],
    [() => client.publish("/a", 1n), "bad_request", /BigInt/],
    [() => client.publish("/a", cycle), "bad_request", /circular/],
    [() => client.publish("/a", '1},{"subject":"/b","data":2', { raw: true }), "bad_request", /JSON/],
    [() => client.publish("/a", 1, { expiresAt: 1 }), "bad_option", /unknown option "expiresAt"/],
    [() => client.publish("/a", 1, { expires_at: NaN }), "bad_option", /must be a time/],
    [() => client.publish("/a", 1, { expires_at: new Date("soon") }), "bad_option", /must be a time/],
    [() => client.publish("/a", 1, { deliver_at: new Date("soon") }), "bad_option", /"deliver_at" must be a time/],
    [() => client.publish("/a", 1, { delay_ms: NaN }), "bad_option", /"delay_ms" must be a time/],
    [() => client.publish("/a", 1, { idempotency_ttl_ms: 1 }), "bad_option", /needs an "idempotency_key"/],
    [() => client.publishBatch({ subject: "/a", data: 1 }), "bad_option", /list of messages/],
    [() => client.publishBatch([{ subject: "/a", payload: 1 }]), "bad_option", /unknown option "payload"/],
    [() => client.request("/a/*", 1), "bad_subject", /contains \*/],
    [() => client.request("/a"), "bad_request", /must be JSON or bytes/],
    [() => client.request("/a", 1, { reply_to: "/b" }), "bad_option", /its own "reply_to"/],
  ]) {
    await assert.rejects(async () => call(), { name: "TidegateError", code, message });
  }
  assert.equal(client.status.state, "idle");
});

test("a runtime without a WebSocket or a page is told what to pass", async (t) => {
  const native = Object.getOwnPropertyDescriptor(globalThis, "WebSocket");
  delete globalThis.WebSocket;
  t.after(() => native && Object.defineProperty(globalThis, "WebSocket", native));
  const onError = () => {};
  await assert.rejects(new Tidegate({ url, onError }).publish("/a", 1), { code: "bad_option", message: /give the option "WebSocket"/ });
  await assert.rejects(new Tidegate({ url: "push.test", WebSocket: class {}, onError }).publish("/a", 1), { message: /must start with https:/ });
});
