// What a test puts on loopback. Each ends with the test.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";

import { freePort, mintToken, startServer } from "../../../js-client/test/support/server.js";
import { becomes } from "./browser.js";

export { mintToken };

export const adminToken = (claims) => mintToken({ permissions: { admin: true }, ...claims });

/** Settings that let anyone do anything. */
export const open = { auth: { anonymous: { subscribe: ["/**"], publish: ["/**"] } } };

/** Starts Tidegate. With `--demo` it also waits for the fleet, which may come after the server is ready. */
export async function tidegate(t, config, ...args) {
  const server = await startServer({ config, args });
  t.after(() => server.stop());
  if (args.includes("--demo")) await becomes(async () => (await server.api("GET", "/v1/snapshot/demo/fleet/*/position")).messages.length, 12);
  return server;
}

/** Brings back a killed server, after `change` has used it on another port, where no page can have watched. */
export async function restartAfter(server, change) {
  const usual = { port: server.port, url: server.url };
  const port = await freePort();
  await Object.assign(server, { port, url: `http://127.0.0.1:${port}` }).start();
  await change();
  await Object.assign(server, usual).restart("SIGTERM");
}

/** Serves an application's own files from another origin. `site.files` maps paths to their text. */
export async function website(t) {
  const files = { "/": "<!doctype html><title>Application</title>", "/favicon.ico": "" };
  const server = createServer((incoming, response) => {
    const type = incoming.url.endsWith(".js") ? "text/javascript" : "text/html";
    response.writeHead(incoming.url in files ? 200 : 404, { "content-type": type }).end(files[incoming.url]);
  });
  return { files, url: await listen(t, server) };
}

/** Puts a server under `prefix`, as a reverse proxy does, and returns its new address. Other paths are not found. */
export async function proxy(t, { port }, prefix) {
  const strip = (path) => (path.startsWith(prefix) ? path.slice(prefix.length - 1) : "/outside-the-prefix");
  const server = createServer((incoming, response) => {
    const forwarded = request({ host: "127.0.0.1", port, method: incoming.method, path: strip(incoming.url), headers: incoming.headers });
    forwarded.on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)));
    incoming.pipe(forwarded).on("error", () => response.destroy());
  });
  server.on("upgrade", (incoming, socket) => {
    const upstream = connect(port, "127.0.0.1");
    const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET ${strip(incoming.url)} HTTP/1.1\r\n${headers.join("")}\r\n`);
    socket.on("error", () => upstream.destroy()).pipe(upstream);
    upstream.on("error", () => socket.destroy()).pipe(socket);
  });
  return (await listen(t, server)) + prefix;
}

async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
