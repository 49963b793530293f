// A push server on Bun's built-in publish and subscribe, which is uWebSockets. It speaks as
// little of Tidegate's protocol as the benchmark needs: it stores nothing, checks no data,
// and its frames carry only the subject and the data, unless --envelope asks for Tidegate's.

/* global Bun, Response */

const publishRoute = "/v1/publish";
const [hostname, port] = Bun.argv.at(-1).split(":");
const envelope = Bun.argv.includes("--envelope");
const pem = Bun.argv.find((argument) => argument.endsWith(".pem")); // a certificate and its key

const server = Bun.serve({
  hostname,
  port: Number(port),
  development: false,
  tls: pem && { cert: Bun.file(pem), key: Bun.file(pem) },
  routes: {
    "/readyz": new Response("ready"),
    "/v1/ws": (/** @type {Request} */ request) => void server.upgrade(request),
    [`${publishRoute}/*`]: publish,
  },
  websocket: {
    perMessageDeflate: false,
    sendPings: false,
    idleTimeout: 0,
    backpressureLimit: 64 << 20, // past it, Bun drops messages
    message: answer,
  },
});

/** @param {Request} request */
async function publish(request) {
  const { url } = request;
  const subject = url.slice(url.indexOf(publishRoute) + publishRoute.length, url.indexOf("?"));
  const more = envelope ? `"id":1,"type":"update","qos":"standard","time":${Date.now()},` : "";
  server.publish(subject, `{"op":"message",${more}"subject":"${subject}","data":${await request.text()}}`);
  return new Response();
}

/**
 * @param {{ send(text: string): void, subscribe(subject: string): void }} socket
 * @param {string} text
 */
function answer(socket, text) {
  /** @type {{ op: string, subject: string }} */
  const { op, subject } = JSON.parse(text);
  if (op === "subscribe") {
    socket.subscribe(subject);
    socket.send(`{"op":"synced","id":1}`);
  } else if (op === "unsubscribe") {
    socket.send(`{"op":"unsubscribed","id":1}`); // follows all that was published; the client then closes
  }
}
