// A server that holds the client back, and says for how long. Workers are in worker.test.js.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Tidegate } from "../src/tidegate.js";
import { fakeClient, SECOND } from "./support/fake.js";

for (const [code, status] of [["rate_limited", 429], ["overloaded", 503]]) {
  const error = { op: "error", code, message: "wait", retry: true, retry_after_ms: 3 * SECOND };

  /** Checks that `count` rises by one just when the error said. */
  async function assertRepeats(clock, count) {
    const before = count();
    await clock.tickAsync(error.retry_after_ms - 1);
    assert.equal(count(), before);
    await clock.tickAsync(1);
    assert.equal(count(), before + 1);
  }

  function start(t) {
    t.mock.method(Math, "random", () => 0);
    return fakeClient(t);
  }

  for (const qos of ["guaranteed", "standard"]) {
    test(`a ${qos} publish is repeated when ${code} says`, async (t) => {
      const { client, clock, accept } = start(t);
      const published = client.publish("/a", 1, { qos });
      const socket = await accept();
      await clock.tickAsync(0);
      socket.answer(error);
      await assertRepeats(clock, () => socket.frames("publish").length);
      socket.answer();
      await published;
    });
  }

  test(`a subscription returns with its cursor when ${code} says`, async (t) => {
    const { client, clock, accept } = start(t);
    client.subscribe("/a", () => {});
    const socket = await accept();
    socket.feed({ op: "subscribed", cursor: "c4" }, error);
    await assertRepeats(clock, () => socket.frames("subscribe").length);
    assert.equal(socket.frames("subscribe").at(-1).cursor, "c4");
  });

  test(`a connection that is closed with ${code} stays away for as long as that says`, async (t) => {
    const { client, clock, sockets, nextSocket } = start(t);
    client.resume();
    const socket = await nextSocket();
    socket.receive(error);
    socket.drop(1013);
    await assertRepeats(clock, () => sockets.length);
  });

  test(`a report is asked for again when ${code} says, and not when the coarser header does`, async (t) => {
    const answers = [
      Response.json({ error: { code, message: "wait", retry_after_ms: 50 } }, { status, headers: { "retry-after": "3600" } }),
      Response.json({ counts: { pending: 0 }, deliveries: [], next_page: null }),
    ];
    const times = [];
    t.mock.method(globalThis, "fetch", async () => (times.push(performance.now()), answers.shift()));
    const client = new Tidegate({ url: "https://push.test", retryMs: 1 });
    t.after(() => client.close());
    await client.deliveries(1, { timeoutMs: 20 * SECOND });
    const waited = times[1] - times[0];
    assert.ok(waited >= 45 && waited < 10 * SECOND, `${waited} ms`);
  });
}

test("a restart does not make the client wait longer than its own delay", async (t) => {
  const { client, accept } = fakeClient(t, { retryMs: 100 });
  client.resume();
  const socket = await accept();
  socket.receive({ op: "error", code: "unavailable", message: "restarting", retry: true, retry_after_ms: SECOND });
  socket.drop(1012);
  assert.ok(client.status.delayMs <= 100);
});
