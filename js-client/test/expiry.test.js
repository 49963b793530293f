import assert from "node:assert/strict";
import { test } from "node:test";
import { fakeClient, HOUR, message, MINUTE, SECOND } from "./support/fake.js";

test("a view drops each value when it expires by the server's clock, offline too", async (t) => {
  const { client, clock, accept } = fakeClient(t);
  const view = client.view("/*");
  const time = Date.now() - HOUR;
  (await accept({ time })).feed(
    message("update", "/late", 1, { expires_at: time + MINUTE }),
    message("update", "/soon", 2, { expires_at: time + SECOND }),
    message("update", "/renewed", 3, { expires_at: time + SECOND }),
    message("update", "/renewed", 4),
    { op: "round" },
  );
  await clock.tickAsync(SECOND - 1);
  assert.equal(view.messages.size, 3);
  const changes = [];
  view.watch((changed) => changes.push(...changed));
  await clock.tickAsync(1);
  assert.deepEqual([...view.messages.keys()], ["/late", "/renewed"]);
  client.pause();
  await clock.tickAsync(MINUTE);
  assert.deepEqual([[...view.messages.keys()], changes], [["/renewed"], ["/soon", "/late"]]);
});

test("initial values expire too, and a closed view keeps no timer", async (t) => {
  const { client, clock } = fakeClient(t);
  client.pause();
  const initial = [-1, SECOND, 10_000 * HOUR].map((left, i) => ({ subject: `/${i}`, data: i, expires_at: Date.now() + left }));
  const view = client.view("/*", { initial });
  assert.deepEqual([...view.messages.keys()], ["/1", "/2"]);
  await clock.tickAsync(SECOND);
  assert.deepEqual([...view.messages.keys()], ["/2"]);
  view.close();
  await clock.tickAsync(SECOND);
  assert.equal(clock.countTimers(), 0);
});
