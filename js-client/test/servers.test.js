import assert from "node:assert/strict";
import { test } from "node:test";
import { Servers, socketURL } from "../src/servers.js";
import { fakeClient, MINUTE, SECOND } from "./support/fake.js";

const host = (socket) => new URL(socket.url).host;

test("a url becomes the address of its WebSocket", () => {
  for (const [url, expected] of [
    ["http://localhost:8080", "ws://localhost:8080/v1/ws"],
    ["https://example.com/tools/push/", "wss://example.com/tools/push/v1/ws"],
    ["https://example.com/tools/push", "wss://example.com/tools/push/v1/ws"],
    ["wss://example.com/v1/ws", "wss://example.com/v1/ws"],
    [new URL("ws://[::1]:80/?region=eu#top"), "ws://[::1]/v1/ws?region=eu"],
    ["/push", "wss://page.test/push/v1/ws"],
    [".", "wss://page.test/app/v1/ws"],
  ]) {
    assert.equal(socketURL(url, "https://page.test/app/index.html?x=1"), expected);
  }
});

test("servers are drawn by weight", (t) => {
  let draw = 0;
  t.mock.method(Math, "random", () => draw++ / 100);
  const servers = new Servers([{ url: "ws://a", weight: 3 }, "ws://b"]);
  const drawn = Array.from({ length: 100 }, () => servers.choose().url);
  assert.equal(drawn.filter((url) => url === "ws://a").length, 75);
});

test("the first retry goes to another server, whatever the weights", async (t) => {
  t.mock.method(Math, "random", () => 0.5);
  const { client, clock, accept } = fakeClient(t, { urls: [{ url: "ws://a", weight: 1000 }, "ws://b"] });
  client.resume();
  const first = await accept();
  await clock.tickAsync(20 * SECOND);
  first.drop(1013);
  assert.deepEqual([first, await accept()].map(host), ["a", "b"]);
});

test("a server that keeps failing is rested ever longer, probed again, and taken back", async (t) => {
  t.mock.method(Math, "random", () => 0);
  const { client, clock, nextSocket } = fakeClient(t, { urls: ["ws://bad", "ws://good"] });
  const reconnect = () => {
    client.pause();
    client.resume();
    return nextSocket();
  };

  const probes = [];
  const start = Date.now();
  while (Date.now() - start < 4 * MINUTE) {
    const socket = await reconnect();
    if (host(socket) === "bad") {
      probes.push((Date.now() - start) / SECOND);
      socket.drop();
    }
    client.pause();
    clock.tick(SECOND);
  }
  assert.deepEqual(probes, [0, 5, 15, 35, 75, 135, 195]);

  clock.tick(MINUTE);
  const healed = (await reconnect()).accept();
  clock.tick(6 * SECOND);
  healed.drop();
  client.pause();
  clock.tick(5 * SECOND);
  assert.deepEqual([healed, await reconnect()].map(host), ["bad", "bad"]);
});

test("when every server rests, they take turns", async (t) => {
  const { client, sockets, nextSocket } = fakeClient(t, { urls: ["ws://a", "ws://b", "ws://c"], maxRetryMs: 10 });
  client.resume();
  while (sockets.length < 6) (await nextSocket()).drop();
  const hosts = sockets.map(host);
  assert.deepEqual(hosts.slice(0, 3).sort(), ["a", "b", "c"]);
  assert.deepEqual(hosts.slice(3), ["a", "b", "c"]);
});
