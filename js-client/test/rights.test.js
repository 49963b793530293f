// A client whose token grants nothing, so that the server asks a back end about all that it does.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { ownServer, realClient, record, until } from "./support/real.js";
import { mintToken } from "./support/server.js";

async function start(t) {
  const backEnd = { down: false, refused: new Set() };
  const listener = createServer(async (request, response) => {
    const { subjects } = await json(request);
    response.writeHead(backEnd.down ? 500 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify({ allow: !subjects.some((subject) => backEnd.refused.has(subject)), ttl_ms: 600_000 }));
  }).listen(0, "127.0.0.1");
  t.after(() => listener.close().closeAllConnections());
  await once(listener, "listening");
  const auth = { authorize_url: `http://127.0.0.1:${listener.address().port}`, authorize_secret: `whsec_${btoa("a secret of the back end, for tests")}` };
  const server = await ownServer(t, { auth });
  return { backEnd, server, ...realClient(t, server, { token: mintToken({ subscribe: [], publish: [] }) }) };
}

test("all that needs the back end waits out its outage", async (t) => {
  const { backEnd, client, errors } = await start(t);
  backEnd.down = true;
  const { data } = record(client, "/room/messages");
  const view = client.view("/room/*");
  const calls = Promise.all([
    client.publish("/room/messages", "hello"),
    client.publish("/room/cursor", 1, { qos: "standard", ephemeral: true }),
    client.update("/room/count", (n = 0) => n + 1),
    client.history("/room/messages"),
  ]);
  await until(() => view.status.error);
  backEnd.down = false;
  await calls;
  await until(() => view.rows.length === 3 && data().length);
  assert.deepEqual([data(), errors], [["hello"], []]);
});

test("what loses its right says so once and stays ended, and the rest goes on", async (t) => {
  const { backEnd, server, client, sockets, errors } = await start(t);
  const [lost, kept] = [record(client, "/lost"), record(client, "/kept")];
  const readers = [lost.subscription, client.view("/lost"), client.view("/lost", { limit: 1 })];
  await until(() => [...readers, kept.subscription].every(({ status }) => status.state === "live"));
  backEnd.refused.add("/lost");
  await server.api("POST", "/v1/admin/recheck", { user: "alice" });
  await until(() => errors.length === readers.length);

  backEnd.refused.clear();
  await server.api("POST", "/v1/admin/recheck", { user: "alice" });
  sockets[0].terminate();
  for (const subject of ["/lost", "/kept"]) await server.publish(subject, 1);
  await until(() => kept.messages.length);
  assert.deepEqual(readers.map(({ status }) => status.state), Array(3).fill("denied"));
  assert.deepEqual([lost.messages, errors.map(({ code }) => code)], [[], Array(3).fill("forbidden")]);
});
