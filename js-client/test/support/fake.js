// A client on fake timers and fake sockets, where a test plays the server.

import FakeTimers from "@sinonjs/fake-timers";
import { Tidegate } from "../../src/tidegate.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

const limits = { message_bytes: 512 << 10, batch_bytes: 4 << 20, batch_messages: 10_000, subscriptions: 1000 };

class FakeSocket {
  sent = [];
  closed = false;
  createdAt = Date.now();

  constructor(url) {
    this.url = url;
  }

  send(text) {
    this.sent.push(JSON.parse(text));
  }

  /** Never followed by a close event, like a socket whose peer is gone. */
  close() {
    this.closed = true;
  }

  frames(op) {
    return this.sent.filter((frame) => frame.op === op);
  }

  receive(frame) {
    this.onmessage?.({ data: JSON.stringify(frame) });
  }

  accept(session) {
    this.onopen?.();
    this.receive({ op: "connected", time: Date.now(), heartbeat_ms: 25 * SECOND, limits, ...session });
    return this;
  }

  drop(code = 1006, error) {
    if (error) this.receive({ op: "error", code: error, message: `the server says ${error}` });
    this.onclose?.({ code });
  }

  /** Sends frames to the latest subscription. */
  feed(...frames) {
    const { id } = this.frames("subscribe").at(-1);
    for (const frame of frames) this.receive({ id, ...frame });
  }

  /** Answers the latest publish: with success, or with the given error. */
  answer(error) {
    const { ref, messages } = this.frames("publish").at(-1);
    const results = messages.map(({ subject }) => ({ subject }));
    this.receive(error ? { op: "error", ref, message: "no", ...error } : { op: "published", ref, results });
  }
}

/** Returns a guaranteed message frame whose data is its seq. */
export function message(type, subject, seq, fields) {
  const cursor = type === "snapshot" ? undefined : `c${seq}`;
  return { op: "message", type, cursor, subject, qos: "guaranteed", seq, time: seq, ...fields, data: fields?.data ?? seq };
}

/** Returns the fingerprint of a message frame, computed as the protocol states it. */
export function printOf({ time, expires_at = 0, seq, data, subject }) {
  const bytes = Buffer.from([time, expires_at, seq ?? JSON.stringify(data), subject].join());
  return bytes.reduce((hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n);
}

export const digestOf = (frames) => frames.reduce((sum, frame) => sum ^ printOf(frame), 0n).toString(16).padStart(16, "0");

/** `onSocket` is called with each new socket, once the client listens to it. */
export function fakeClient(t, { onSocket, ...options } = {}) {
  const clock = FakeTimers.install({ now: 1.8e12, toFake: ["Date", "setTimeout", "clearTimeout", "setInterval", "clearInterval"] });
  const sockets = [];
  const statuses = [];
  const errors = [];
  const client = new Tidegate({
    url: options.urls ? undefined : "https://push.test",
    WebSocket: class extends FakeSocket {
      constructor(url) {
        super(url);
        sockets.push(this);
        queueMicrotask(() => onSocket?.(this));
      }
    },
    onStatus: (status) => statuses.push(status),
    onError: (error) => errors.push(error),
    ...options,
  });
  t.after(() => {
    client.close();
    clock.uninstall();
  });

  let taken = 0;
  /** Lets time pass until there is a socket that this has not returned before. */
  async function nextSocket() {
    await clock.tickAsync(0);
    while (sockets.length === taken) {
      if (clock.countTimers() === 0) throw new Error(`the client has given up: ${JSON.stringify(client.status)}`);
      await clock.nextAsync();
    }
    taken = sockets.length;
    return sockets.at(-1);
  }

  return { client, clock, sockets, statuses, errors, nextSocket, accept: async (session) => (await nextSocket()).accept(session) };
}

/** Gives the process the events of a page, and returns the function that fires one. */
export function fakePage(t) {
  const page = new EventTarget();
  globalThis.addEventListener = page.addEventListener.bind(page);
  t.after(() => delete globalThis.addEventListener);
  return (name) => page.dispatchEvent(new Event(name));
}
