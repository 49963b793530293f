/** @import { Credentials } from "./credentials.js" */
/** @import { Report } from "./error.js" */
/** @import { Frame, Session } from "./frames.js" */
import { TidegateError } from "./error.js";
import { isHeldBack, retryDelay } from "./frames.js";

/**
 * The part of a WebSocket that the SDK uses. Its events are left open, since each
 * implementation declares its own. One that tabs share has a `base`, where this tab's ids and refs start.
 * @typedef {{ send(text: string): void, close(): void, onopen: unknown, onmessage: unknown, onerror: unknown, onclose: unknown, base?: number }} Socket
 * @typedef {(frame: Frame, text: string) => void} Receiver
 */

/**
 * @typedef {object} LinkOptions
 * @property {string | undefined} token
 * @property {Credentials} credentials
 * @property {number} timeoutMs
 * @property {AbortSignal} signal Ends the link. Nothing is called after that.
 * @property {(session: Session) => void} onOpen
 * @property {(error: TidegateError, closeCode: number | undefined, leastMs: number) => void} onBreak `leastMs` is how long the server wants us away.
 * @property {Report} report
 */

const TICK_MS = 1000;

/** How long a server waits for the token. */
const SERVER_HANDSHAKE_MS = 10_000;

/**
 * One socket, from its handshake to its end. It judges life by the clock and by what it
 * has heard, never by counting ticks: those are rare in a hidden tab and stop during sleep.
 */
export class Link {
  /** It has no heartbeat, and nothing else, until the handshake is done. */
  session = /** @type {Session} */ ({ heartbeat_ms: 0 });

  #socket;
  #options;
  /** @type {Map<number | undefined, Receiver>} By id or ref, which share one count. */
  #receivers = new Map();
  #count = 0;
  #startedAt = Date.now();
  #deadline;
  #refreshing = false;
  /** @type {TidegateError | undefined} Why the server is about to close. */
  #closeError;
  #leastMs = 0;

  /**
   * @param {Socket} socket
   * @param {LinkOptions} options
   */
  constructor(socket, options) {
    this.#socket = socket;
    this.#options = options;
    this.#deadline = Date.now() + options.timeoutMs;
    this.token = options.token;

    socket.onopen = () => this.send({ op: "connect", token: this.token });
    socket.onmessage = (/** @type {{ data: unknown }} */ { data }) => {
      // Frames that were compressed together come as lines. Any of them may end the link.
      for (const line of String(data).split("\n")) if (!options.signal.aborted) this.#receive(line);
    };
    socket.onerror = (/** @type {{ message?: string }} */ { message }) => this.#break(message || "it failed");
    socket.onclose = (/** @type {{ code: number }} */ { code }) => this.#break(`it closed with code ${code}`, code);

    const ticker = setInterval(() => this.#tick(), TICK_MS);
    options.signal.addEventListener("abort", () => {
      clearInterval(ticker);
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.onerror = () => {}; // in Node.js, an error without a listener ends the process
      socket.close();
    });
  }

  /** @param {object | string} frame */
  send(frame) {
    this.#socket.send(typeof frame === "string" ? frame : JSON.stringify(frame));
  }

  /**
   * Returns an unused id or ref, whose frames go to `receiver` until it is released.
   * @param {Receiver} receiver
   */
  route(receiver) {
    this.#count ||= this.#socket.base ?? 0;
    this.#receivers.set(++this.#count, receiver);
    return this.#count;
  }

  /** @param {number} address */
  release(address) {
    this.#receivers.delete(address);
  }

  /** Asks for a sign of life. */
  probe() {
    this.#deadline = Math.min(this.#deadline, Date.now() + this.#options.timeoutMs);
    if (this.session.heartbeat_ms) this.send({ op: "ping" });
  }

  /** @param {string} text */
  #receive(text) {
    /** @type {Frame | undefined} */
    let frame;
    try {
      frame = JSON.parse(text);
    } catch {
      // What is not JSON has no op either.
    }
    if (frame?.op === undefined) return this.#break("its answer is not a Tidegate frame");
    if (frame.op === "connected") this.session = frame;
    // A server that tired of waiting for the token refuses it, which says nothing about the token.
    if (!this.session.heartbeat_ms && Date.now() - this.#startedAt >= SERVER_HANDSHAKE_MS) return this.#break("it went silent");
    this.#deadline = Date.now() + this.session.heartbeat_ms + this.#options.timeoutMs;

    const address = frame.id ?? frame.ref;
    if (address !== undefined) {
      this.#receivers.get(address)?.(frame, text);
    } else if (frame.op === "error") {
      this.#closeError = new TidegateError(frame.code, frame.message);
      this.#leastMs = isHeldBack(frame) ? retryDelay(frame) : 0;
    } else if (frame.op === "connected" || frame.op === "refreshed") {
      this.#refreshing = false;
      this.#options.credentials.accept(frame.expires_in_ms ?? Infinity);
      if (frame.op === "connected") this.#options.onOpen(frame);
    }
  }

  #tick() {
    const left = this.#deadline - Date.now();
    if (left <= 0) return this.#break("it went silent");
    if (left > this.session.heartbeat_ms + this.#options.timeoutMs) this.probe(); // the clock was set back
    if (this.session.heartbeat_ms && !this.#refreshing && this.#options.credentials.due) this.#refresh();
  }

  async #refresh() {
    const { credentials, signal, report } = this.#options;
    this.#refreshing = true;
    try {
      this.token = await credentials.get(signal);
      if (!signal.aborted) this.send({ op: "refresh", token: this.token });
    } catch (error) {
      this.#refreshing = false;
      if (!signal.aborted) report(/** @type {TidegateError} */ (error));
    }
  }

  /**
   * @param {string} reason
   * @param {number} [closeCode]
   */
  #break(reason, closeCode) {
    this.#options.onBreak(this.#closeError ?? new TidegateError("disconnected", `no connection to the server: ${reason}`), closeCode, this.#leastMs);
  }
}
