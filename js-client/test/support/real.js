// A client of the real server, on sockets that a test can cut between any two frames.

import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { Tidegate } from "../../src/tidegate.js";
import { mintToken, startServer } from "./server.js";

export async function until(condition) {
  const deadline = performance.now() + 30_000;
  while (!(await condition())) {
    if (performance.now() > deadline) throw new Error(`never came true: ${condition}`);
    await sleep(2);
  }
}

export const range = (from, to) => Array.from({ length: to - from + 1 }, (_, i) => from + i);

/** Starts a server for one test. */
export async function ownServer(t, config) {
  const server = await startServer({ config });
  t.after(() => server.stop());
  return server;
}

/**
 * `cutAt` is asked about every frame from the server. If it says yes, that frame and the socket are lost.
 * `traffic` counts the bytes of TCP's payload, in both directions.
 */
export function realClient(t, server, { cutAt, ...options } = {}) {
  const sockets = [];
  const errors = [];
  const streams = [];
  class Socket extends WebSocket {
    #cut = false;

    constructor(url) {
      super(url);
      sockets.push(this);
      this.once("upgrade", ({ socket }) => streams.push(socket));
    }

    emit(event, ...args) {
      if (event !== "message" || !cutAt) return super.emit(event, ...args);
      if (this.#cut) return false;
      const lines = String(args[0]).split("\n");
      const lost = lines.findIndex((line) => cutAt(JSON.parse(line)));
      if (lost < 0) return super.emit(event, ...args);
      this.#cut = true;
      if (lost > 0) super.emit(event, Buffer.from(lines.slice(0, lost).join("\n")), false);
      return this.terminate();
    }
  }
  const client = new Tidegate({
    url: options.urls ? undefined : server.url,
    token: () => mintToken(),
    WebSocket: Socket,
    retryMs: 5,
    maxRetryMs: 50,
    onError: (error) => errors.push(error),
    ...options,
  });
  t.after(() => client.close());
  const traffic = () => streams.reduce((sum, stream) => sum + stream.bytesRead + stream.bytesWritten, 0);
  return { client, sockets, errors, traffic };
}

/** Subscribes, and keeps what arrives. */
export function record(client, patterns, options) {
  const messages = [];
  const statuses = [];
  const subscription = client.subscribe(patterns, (message) => messages.push(message), { onStatus: (status) => statuses.push(status), ...options });
  return {
    subscription,
    messages,
    statuses,
    data: () => messages.map((message) => (message.deleted ? `deleted ${message.subject}` : message.data)),
    resyncs: () => statuses.filter(({ state }) => state === "resynced").map(({ reason }) => reason),
    live: () => until(() => subscription.status.state === "live"),
  };
}

/** Returns a `cutAt` for every nth frame that `selects` picks. */
export function everyNth(n, selects) {
  let count = 0;
  return (frame) => selects(frame) && ++count % n === 0;
}

/** Returns a `cutAt` for the nth frame that `selects` picks. */
export function nth(n, selects) {
  let count = 0;
  return (frame) => selects(frame) && ++count === n;
}
