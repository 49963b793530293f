/** @import { Connection } from "./connection.js" */
/** @import { Parcel, WaitOptions } from "./draft.js" */
/** @import { ErrorFrame, Limits, PublishResult } from "./frames.js" */
import { timedOut, within } from "./deadline.js";
import { DEFAULT_TIMEOUT_MS, fitKeys } from "./draft.js";
import { closedError, TidegateError } from "./error.js";
import { byteLength } from "./subject.js";

/**
 * @typedef {object} Wait
 * @property {number} bytes
 * @property {number} deadline
 * @property {(results: PublishResult[]) => void} resolve
 * @property {(error: TidegateError) => void} reject
 */

/** @typedef {Parcel & Wait} Entry One call of publish. */

/** The server refuses a batch whose answer could pass 1 MiB, and reckons an answer at under twice its message. */
const MOST_FRAME_BYTES = 1 << 19;

/**
 * The publishes that have no answer yet. One frame is in flight at a time, and whatever
 * gathers meanwhile goes in the next as one batch. A batch fails whole, so nothing can
 * overtake a publish that has to be retried.
 */
export class Outbox {
  #connection;
  #room;
  /** @type {Set<Entry>} Oldest first. */
  #entries = new Set();
  /**
   * The most entries in a frame. A refusal halves it and a success doubles it, which finds a
   * culprit that the server cannot name, and spares a long queue from being sent again for each.
   */
  #window = Infinity;
  /** A frame is in flight, or a retry is not yet due. */
  #busy = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #retryTimer;

  /**
   * @param {Connection} connection
   * @param {number} mostBytes
   */
  constructor(connection, mostBytes) {
    this.#connection = connection;
    this.#room = mostBytes;
    connection.listeners.add(() => this.#follow());
  }

  /**
   * @param {Parcel} parcel
   * @param {WaitOptions} options
   * @returns {Promise<PublishResult[]>}
   */
  async publish(parcel, { timeoutMs = DEFAULT_TIMEOUT_MS, signal }) {
    signal?.throwIfAborted();
    const bytes = byteLength(parcel.text) + 1;
    const obstacle = this.#obstacle(parcel);
    if (obstacle) throw obstacle;
    if (bytes > this.#room) throw new TidegateError("outbox_full", "the outbox is full; await publishes, or raise outboxBytes");

    const entry = /** @type {Entry} */ ({ ...parcel, bytes, deadline: Date.now() + timeoutMs });
    /** @type {Promise<PublishResult[]>} */
    const answer = new Promise((resolve, reject) => Object.assign(entry, { resolve, reject }));
    this.#entries.add(entry);
    this.#room -= bytes;
    this.#connection.use();
    this.#flushSoon();
    return within(answer, "the publish, which may yet take effect,", timeoutMs, signal).finally(() => this.#remove(entry));
  }

  /**
   * Returns why a publish cannot wait in the connection's present state, if it cannot.
   * @param {Parcel} parcel
   */
  #obstacle({ guaranteed }) {
    const { status } = this.#connection;
    if (status.state === "closed") return closedError(status);
    if (!guaranteed && (status.state === "waiting" || status.state === "paused")) {
      return new TidegateError("disconnected", "no connection to the server, and a standard publish is not retried");
    }
  }

  #follow() {
    if (this.#connection.link) return this.#flushSoon();
    this.#busy = false;
    clearTimeout(this.#retryTimer);
    for (const entry of this.#entries) {
      const obstacle = this.#obstacle(entry);
      if (obstacle) this.#reject(entry, obstacle);
    }
  }

  /** Lets the publishes of this tick share a frame, and its subscriptions go ahead of them. */
  #flushSoon() {
    queueMicrotask(() => this.#flush());
  }

  #flush() {
    const { link, status } = this.#connection;
    if (!link || this.#busy || status.state !== "open") return;
    const sent = this.#take(status.session.limits);
    if (!sent.length) return;

    const ref = link.route((frame) => {
      if (frame.op === "published") this.#published(sent, frame.results);
      else if (frame.op === "error") this.#refused(sent, frame);
      else return;
      link.release(ref);
    });
    this.#busy = true;
    const most = status.session.max_ttl_ms ?? Infinity;
    // A repeat must arrive while the server still has the keys.
    for (const entry of sent) entry.deadline = Math.min(entry.deadline, Date.now() + Math.min(entry.ttl, most) / 2);
    link.send(`{"op":"publish","ref":${ref},"messages":[${sent.map((entry) => fitKeys(entry, most))}]}`);
  }

  /**
   * Returns the oldest entries that fit one frame. One that is too large goes alone, for the server to refuse.
   * @param {Limits} limits
   */
  #take({ batch_bytes: bytes, batch_messages: count }) {
    const taken = [];
    bytes = Math.min(bytes, MOST_FRAME_BYTES);
    for (const entry of this.#entries) {
      // Timers stop during sleep, and the server may have forgotten the key since.
      if (Date.now() >= entry.deadline) {
        this.#reject(entry, timedOut("the publish"));
        continue;
      }
      bytes -= entry.bytes;
      count -= entry.count;
      if (taken.length && (bytes < 0 || count < 0 || taken.length >= this.#window)) break;
      taken.push(entry);
    }
    return taken;
  }

  /**
   * @param {Entry[]} sent
   * @param {PublishResult[]} results
   */
  #published(sent, results) {
    let next = 0;
    for (const entry of sent) {
      this.#remove(entry);
      entry.resolve(results.slice(next, (next += entry.count)));
    }
    this.#window *= 2;
    this.#proceed();
  }

  /**
   * @param {Entry[]} sent
   * @param {ErrorFrame} frame
   */
  #refused(sent, { code, message, index, retry, retry_after_ms: delayMs = 1000 }) {
    // The server counts within the frame, which callers know nothing of.
    const reason = message.replace(/^message at index \d+: /, "");
    let first = 0;
    for (const entry of sent) {
      const own = index === undefined ? undefined : index - first;
      const blamed = own === undefined ? sent.length === 1 : own >= 0 && own < entry.count;
      if (retry ? !entry.guaranteed : blamed) this.#reject(entry, new TidegateError(code, reason, { index: blamed ? own : undefined }));
      first += entry.count;
    }
    if (retry) {
      this.#retryTimer = setTimeout(() => this.#proceed(), delayMs * (1 + Math.random()));
    } else {
      this.#window = sent.length / 2;
      this.#proceed();
    }
  }

  #proceed() {
    this.#busy = false;
    this.#flushSoon();
  }

  /**
   * @param {Entry} entry
   * @param {TidegateError} error
   */
  #reject(entry, error) {
    this.#remove(entry);
    entry.reject(error);
  }

  /** @param {Entry} entry */
  #remove(entry) {
    if (this.#entries.delete(entry)) this.#room += entry.bytes;
  }
}
