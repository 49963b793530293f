/** @import { Connection } from "./connection.js" */
/** @import { Batch, WaitOptions } from "./draft.js" */
/** @import { Ephemerals, Write } from "./ephemerals.js" */
/** @import { Report } from "./error.js" */
/** @import { ErrorFrame, Limits, PublishResult } from "./frames.js" */
import { timedOut, within } from "./deadline.js";
import { capKeyTTLs, DEFAULT_TIMEOUT_MS, randomName } from "./draft.js";
import { closedError, loadFailed, TidegateError } from "./error.js";
import { isHeldBack, retryDelay } from "./frames.js";
import { byteLength } from "./subject.js";

/**
 * One call of publish.
 * @typedef {Batch & Write & { bytes: number, deadline: number, resolve: (results: PublishResult[]) => void, reject: Report }} Entry
 */

/** The server refuses a batch whose answer could pass 1 MiB, and reckons an answer at under twice its message. */
const MAX_FRAME_BYTES = 1 << 19;

/** How many writes wait for a connection, over which to load the code for ephemeral values. */
const MAX_UNTRACKED = 999;

/** What ephemerals.js needs of the other modules; see core.js. */
export const forEphemerals = /** @type {const} */ ([TidegateError, randomName]);

/**
 * The publishes that have no answer yet. One frame is in flight at a time, and whatever
 * gathers meanwhile goes in the next as one batch. A batch fails whole, so nothing can
 * overtake a publish that has to be retried.
 */
export class Outbox {
  #connection;
  #freeBytes;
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
  /** @type {Ephemerals | Write[] | undefined} Hears of every write from the first ephemeral one on. A list stands in until its code has loaded. */
  #ephemerals;
  #loading = false;

  /**
   * @param {Connection} connection
   * @param {number} maxBytes
   */
  constructor(connection, maxBytes) {
    this.#connection = connection;
    this.#freeBytes = maxBytes;
    connection.listeners.add(() => this.#follow());
  }

  /**
   * @param {Batch & Pick<Write, "restores">} batch One that restores has a bound of its own.
   * @param {WaitOptions} options
   * @returns {Promise<PublishResult[]>}
   */
  async publish(batch, { timeoutMs = DEFAULT_TIMEOUT_MS, signal }) {
    signal?.throwIfAborted();
    const bytes = byteLength(batch.texts.join()) + 1;
    const waitError = this.#waitError(batch);
    // A piece needs only some room, so that a short one cannot get in behind a long one that did not.
    if ((batch.growing.length ? 1 : bytes) > this.#freeBytes && !waitError && !batch.restores) throw new TidegateError("outbox_full", "the outbox is full; await publishes, or raise outboxBytes");

    const entry = /** @type {Entry} */ ({ ...batch, bytes, deadline: Date.now() + timeoutMs, sends: 0 });
    entry.answer = new Promise((resolve, reject) => Object.assign(entry, { resolve, reject }));
    this.#entries.add(entry);
    this.#freeBytes -= bytes;
    this.track(entry);
    if (waitError) this.#reject(entry, waitError);
    this.#connection.use();
    this.#flushSoon();
    return within(/** @type {Promise<PublishResult[]>} */ (entry.answer), "the publish, which may yet take effect,", timeoutMs, signal).catch((error) => {
      this.#reject(entry, error);
      throw error;
    });
  }

  /**
   * Notes a write that may set or replace an ephemeral value. Those of an ack come only here.
   * @param {Write} write
   */
  track(write) {
    if (write.ephemeral) this.#ephemerals ??= [];
    this.#ephemerals?.push(write);
    this.#load();
  }

  /** A browser may remember a failed import for good, so this waits for a sign that the network works. */
  #load() {
    const writes = this.#ephemerals;
    if (this.#loading || !Array.isArray(writes) || !(this.#connection.link || writes.length > MAX_UNTRACKED)) return;
    this.#loading = true;
    import("./ephemerals.js").catch(loadFailed).then(
      ({ Ephemerals }) => (this.#ephemerals = new Ephemerals(forEphemerals, this.#connection, this, this.#entries, writes)),
      (error) => {
        this.#ephemerals = undefined;
        this.#loading = false;
        this.#connection.report(error);
      },
    );
  }

  /**
   * Returns why a publish cannot wait in the connection's present state, if it cannot.
   * @param {Batch} batch
   */
  #waitError({ guaranteed }) {
    const { status } = this.#connection;
    if (status.state === "closed") return closedError(status);
    if (!guaranteed && (status.state === "waiting" || status.state === "paused")) {
      return new TidegateError("disconnected", "no connection to the server: a standard publish is not retried");
    }
  }

  #follow() {
    this.#load();
    if (this.#connection.link) return this.#flushSoon();
    this.#busy = false;
    clearTimeout(this.#retryTimer);
    for (const entry of this.#entries) {
      const waitError = this.#waitError(entry);
      if (waitError) this.#reject(entry, waitError);
    }
  }

  /** Lets the publishes of this tick share a frame, and its subscriptions go ahead of them. */
  #flushSoon() {
    queueMicrotask(() => this.#flush());
  }

  #flush() {
    const { link } = this.#connection;
    if (!link || this.#busy) return;
    const sent = this.#take(link.session.limits);
    if (!sent.length) return;

    const ref = link.route((frame) => {
      if (frame.op === "published") this.#published(sent, frame.results);
      else if (frame.op === "error") this.#refused(sent, frame);
      else return;
      link.release(ref);
    });
    this.#busy = true;
    const maxTTL = link.session.max_ttl_ms ?? Infinity;
    for (const entry of sent) {
      // A repeat must arrive while the server still has the keys.
      entry.deadline = Math.min(entry.deadline, Date.now() + Math.min(entry.ttl, maxTTL) / 2);
      entry.link = link;
      entry.sends++;
    }
    link.send(`{"op":"publish","ref":${ref},"messages":[${sent.map((entry) => capKeyTTLs(entry.texts.join(), maxTTL))}]}`);
  }

  /**
   * Returns the oldest entries that fit one frame. One that is too large goes alone, for the server to refuse.
   * @param {Limits} limits
   */
  #take({ batch_bytes: bytes, batch_messages: count }) {
    const taken = [];
    bytes = Math.min(bytes, MAX_FRAME_BYTES);
    for (const entry of this.#entries) {
      // Timers stop during sleep, and the server may have forgotten the key since.
      if (Date.now() >= entry.deadline) {
        this.#reject(entry, timedOut("the publish"));
        continue;
      }
      bytes -= entry.bytes;
      count -= entry.texts.length;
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
    for (const entry of sent) {
      this.#remove(entry);
      entry.resolve(results.splice(0, entry.texts.length));
    }
    this.#window *= 2;
    this.#proceed();
  }

  /**
   * @param {Entry[]} sent
   * @param {ErrorFrame} frame
   */
  #refused(sent, frame) {
    const { code, index, seq } = frame;
    // One message without room, as for a full consumer, must not hold up the others, and its caller must learn why.
    const retry = frame.retry && !(code === "storage_full" && index !== undefined);
    // The server counts within the frame, which callers know nothing of.
    const reason = frame.message.replace(/^message at index \d+: /, "");
    let first = 0;
    for (const entry of sent) {
      const own = index === undefined ? undefined : index - first;
      // A conflict may be with an earlier message of the frame, which has not taken effect. It stands only at the head of one.
      const atFault = own === undefined ? sent.length === 1 : own >= 0 && own < entry.texts.length && !(first && code === "conflict");
      if (retry ? !entry.guaranteed && !isHeldBack(frame) : atFault) this.#reject(entry, new TidegateError(code, reason, { index: atFault ? own : undefined, seq }));
      first += entry.texts.length;
    }
    if (retry) {
      this.#retryTimer = setTimeout(() => this.#proceed(), retryDelay(frame));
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
   * The pieces that wait behind a piece fail with it, or the text would have a hole.
   * @param {Entry} entry
   * @param {TidegateError} error
   */
  #reject(entry, error) {
    const broken = new Set();
    for (const other of entry.growing.length && this.#entries.has(entry) ? this.#entries : [entry]) {
      if (other !== entry && !other.growing.some((subject) => broken.has(subject))) continue;
      for (const subject of other.growing) broken.add(subject);
      this.#remove(other);
      other.reject(error);
    }
  }

  /** @param {Entry} entry */
  #remove(entry) {
    if (this.#entries.delete(entry)) this.#freeBytes += entry.bytes;
  }
}
