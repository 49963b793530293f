import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fakeClient, HOUR, MINUTE, SECOND } from "./support/fake.js";
import { ownServer, range, realClient, record, until } from "./support/real.js";
import { mintToken } from "./support/server.js";

function counter() {
  let count = 0;
  return () => `token ${++count}`;
}

const tokenOf = (socket) => socket.frames("connect")[0].token;

test("five-second tokens from a slow function are renewed in time, and fetched anew after a longer outage", async (t) => {
  const next = counter();
  const token = () => new Promise((resolve) => setTimeout(() => resolve(next()), SECOND));
  const { client, clock, accept } = fakeClient(t, { token });
  client.subscribe("/a", () => {});
  const socket = await accept({ expires_in_ms: 5 * SECOND });
  socket.feed({ op: "subscribed", cursor: "c4" });

  for (let round = 1; round <= 5; round++) {
    await clock.tickAsync(4 * SECOND);
    assert.equal(socket.frames("refresh").length, round);
    socket.receive({ op: "refreshed", expires_in_ms: 5 * SECOND });
  }
  socket.drop();
  clock.setSystemTime(Date.now() + MINUTE);
  const fresh = await accept();
  assert.equal(tokenOf(fresh), "token 7");
  assert.equal(fresh.frames("subscribe")[0].cursor, "c4");
});

test("a token function that throws, rejects, hangs and returns nothing is called until it succeeds", async (t) => {
  const answers = [() => assert.fail("thrown"), () => Promise.reject(new Error("rejected")), () => new Promise(() => {}), () => {}, () => "good"];
  const { client, errors, accept } = fakeClient(t, { token: () => answers.shift()() });
  client.resume();
  assert.equal(tokenOf(await accept()), "good");
  assert.deepEqual(errors.map(({ code }) => code), Array(4).fill("token_failed"));
  assert.equal(errors[1].cause.message, "rejected");
});

test("a renewal that fails is tried again before the token expires", async (t) => {
  const answers = [() => "first", () => Promise.reject(new Error("down")), () => "second"];
  const { client, clock, errors, accept } = fakeClient(t, { token: () => answers.shift()() });
  client.resume();
  const socket = await accept({ expires_in_ms: 20 * SECOND });
  await clock.tickAsync(19 * SECOND);
  assert.deepEqual(socket.frames("refresh"), [{ op: "refresh", token: "second" }]);
  assert.equal(errors.length, 1);
});

test("a token of 90 days is renewed shortly before its end, and no sooner", async (t) => {
  const { client, clock, accept } = fakeClient(t, { token: counter() });
  client.resume();
  const socket = await accept({ expires_in_ms: 90 * 24 * HOUR });
  const pass = (ms) => {
    clock.setSystemTime(Date.now() + ms);
    socket.receive({ op: "ping" });
    return clock.tickAsync(2 * SECOND);
  };
  await pass(90 * 24 * HOUR - 5 * MINUTE);
  assert.equal(socket.frames("refresh").length, 0);
  await pass(4 * MINUTE);
  assert.equal(socket.frames("refresh").length, 1);
});

for (const skew of [-2 * HOUR, 2 * HOUR]) {
  test(`a server whose clock differs by ${skew / HOUR} hours changes nothing`, async (t) => {
    const { client, clock, accept } = fakeClient(t, { token: counter() });
    client.resume();
    const socket = await accept({ time: Date.now() + skew, expires_in_ms: 20 * SECOND });
    await clock.tickAsync(9 * SECOND);
    assert.equal(socket.frames("refresh").length, 0);
    await clock.tickAsync(2 * SECOND);
    assert.equal(socket.frames("refresh").length, 1);
  });
}

test("a good token is used again after a break, but not after a refusal for expiry", async (t) => {
  const { client, accept } = fakeClient(t, { token: counter() });
  client.resume();
  (await accept({ expires_in_ms: HOUR })).drop(1012);
  const second = await accept({ expires_in_ms: HOUR });
  second.drop(4001, "token_expired");
  assert.deepEqual([second, await accept()].map(tokenOf), ["token 1", "token 2"]);
});

test("a refused token is replaced, and never sent again", async (t) => {
  const tokens = ["garbage", "wrong", "wrong"];
  const { client, clock, sockets } = fakeClient(t, { token: () => tokens.shift(), onSocket: (socket) => socket.accept().drop(4003, "unauthorized") });
  const subscription = client.subscribe("/a", () => {});
  await clock.tickAsync(MINUTE);
  assert.deepEqual(sockets.map(tokenOf), ["garbage", "wrong"]);
  assert.equal(client.status.error.code, "unauthorized");
  assert.equal(subscription.status.state, "denied");
});

test("a handshake that was interrupted by sleep does not count against the token", async (t) => {
  const { client, clock, nextSocket } = fakeClient(t, { token: "fixed" });
  client.resume();
  const socket = await nextSocket();
  clock.setSystemTime(Date.now() + HOUR);
  socket.onopen();
  socket.drop(4003, "unauthorized");
  assert.equal(client.status.state, "waiting");
});

test("nor does a handshake that was slower than the server's patience, under a longer timeoutMs", async (t) => {
  const { client, clock, nextSocket } = fakeClient(t, { token: "fixed", timeoutMs: MINUTE });
  client.resume();
  const socket = await nextSocket();
  socket.onopen();
  await clock.tickAsync(11 * SECOND);
  socket.drop(4003, "unauthorized");
  assert.equal(client.status.state, "waiting");

  const slow = await nextSocket();
  await clock.tickAsync(11 * SECOND);
  slow.accept();
  assert.equal(client.status.state, "open");
});

test("with the real server", { concurrency: true }, async (t) => {
  const server = await ownServer(t);
  await Promise.all([
    t.test("short tokens are refreshed on one connection, and delivery is exact", async (t) => {
      let calls = 0;
      const { client, sockets } = realClient(t, server, { token: () => (calls++, mintToken({ ttlMs: 4 * SECOND })) });
      const feed = record(client, "/short");
      await feed.live();
      const firstExpiry = Date.now() + client.status.session.expires_in_ms;
      let count = 0;
      while (Date.now() < firstExpiry + 100) {
        await server.publish("/short", ++count);
        await sleep(50);
      }
      await until(() => feed.messages.length >= count);
      assert.deepEqual(feed.data(), range(1, count));
      assert.equal(sockets.length, 1);
      assert.ok(calls > 1);
    }),

    t.test("an expired token is replaced by one issued 5 s in the future that lasts 90 days", async (t) => {
      const tokens = [mintToken({ ttlMs: -MINUTE }), mintToken({ iat: Math.floor(Date.now() / 1000) + 5, ttlMs: 90 * 24 * HOUR })];
      const { client, errors } = realClient(t, server, { token: () => tokens.shift() });
      await record(client, "/long").live();
      assert.deepEqual(errors, []);
    }),

    t.test("a fixed token that is refused ends everything with one report", async (t) => {
      const { client, errors, sockets } = realClient(t, server, { token: "nonsense" });
      const feed = record(client, "/a");
      await assert.rejects(client.publish("/a", 1), { name: "TidegateError", code: "unauthorized" });
      assert.equal(feed.subscription.status.state, "denied");
      assert.deepEqual([errors.length, sockets.length], [1, 1]);
    }),

    t.test("a narrower token ends only the subscriptions that it does not cover", async (t) => {
      const tokens = [mintToken({ ttlMs: 3 * SECOND }), mintToken({ subscribe: ["/kept"] })];
      const { client, errors } = realClient(t, server, { token: () => tokens.shift() });
      const [kept, lost] = [record(client, "/kept"), record(client, "/lost")];
      await until(() => lost.subscription.status.state === "denied");
      await server.publish("/kept", 1);
      await until(() => kept.messages.length === 1);
      assert.deepEqual(errors.map(({ code }) => code), ["forbidden"]);
    }),

    t.test("two clients with one token both stay", async (t) => {
      const token = mintToken();
      const tabs = [realClient(t, server, { token }), realClient(t, server, { token })];
      const feeds = tabs.map(({ client }) => record(client, "/tabs"));
      await Promise.all(feeds.map((feed) => feed.live()));
      await server.publish("/tabs", 1);
      await until(() => feeds.every((feed) => feed.messages.length === 1));
      assert.deepEqual(tabs.map(({ sockets }) => sockets.length), [1, 1]);
    }),
  ]);
});
