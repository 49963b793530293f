import assert from "node:assert/strict";
import { test } from "node:test";
import { fakeClient, HOUR, MINUTE, SECOND } from "./support/fake.js";
import { ownServer, realClient } from "./support/real.js";

test("the SDK's keys fit a short window, and the application's are refused above it", async (t) => {
  const { client } = realClient(t, await ownServer(t, { history: { idempotency_window: "10s" } }));
  assert.equal((await client.publish("/a", 1)).seq, 1);
  await assert.rejects(client.publish("/a", 2, { idempotency_key: "k", idempotency_ttl_ms: MINUTE }), { code: "bad_request", message: /at most 10000 ms/ });
});

for (const [name, window, options] of [
  ["the server's window", 10 * SECOND, {}],
  ["the server's window, with the application's key", 10 * SECOND, { idempotency_key: "k" }],
  ["the application's own TTL", HOUR, { idempotency_key: "k", idempotency_ttl_ms: 10 * SECOND }],
]) {
  test(`a publish that may have arrived is not sent again after ${name}`, async (t) => {
    const { client, clock, accept } = fakeClient(t);
    const refused = assert.rejects(client.publish("/a", 1, options), { code: "timeout" });
    const first = await accept({ max_ttl_ms: window });
    await clock.tickAsync(10 * SECOND);
    first.drop();
    const second = await accept({ max_ttl_ms: window });
    await clock.tickAsync(0);
    assert.deepEqual(second.frames("publish"), []);
    await refused;
  });
}
