/** @import { Connection } from "./connection.js" */
/** @import { CursorStore, StoredCursor } from "./cursor.js" */
/** @import { Report, TidegateError } from "./error.js" */
/** @import { Frame, ResyncReason } from "./frames.js" */
/** @import { Receiver } from "./link.js" */
/** @import { ReadOptions } from "./listings.js" */
/** @import { Message } from "./message.js" */
/** @import { Origin } from "./older.js" */
/** @import { Where } from "./query.js" */
import { Backlog } from "./backlog.js";
import { createChannel } from "./channel.js";
import { callSafely, failed, finalStatus } from "./error.js";
import { forReads, loadReads } from "./load-reads.js";
import { toMessage } from "./message.js";
import { assertOption, checkOptions } from "./options.js";
import { copyQuery, isEmpty } from "./query.js";
import { Snapshots } from "./snapshots.js";
import { parsePatterns } from "./subject.js";

/**
 * @typedef {{ state: "waiting", error?: TidegateError }
 *   | { state: "catching_up", behind: boolean }
 *   | { state: "resynced", reason: ResyncReason }
 *   | { state: "live" }
 *   | { state: "denied", error: TidegateError }
 *   | { state: "closed", error?: TidegateError }} SubscriptionStatus
 */

/**
 * @typedef {object} SubscribeOptions
 * @property {string} [cursor] Resume from here.
 * @property {number} [last] Start with the last N guaranteed messages.
 * @property {"all" | "none"} [snapshot]
 * @property {Where | null} [where] Only the messages whose data matches, and every deletion.
 * @property {number} [conflate_ms] At most one message per subject in this time, and no replay.
 * @property {"high" | "normal" | "low"} [priority] Its lane on the connection.
 * @property {CursorStore} [cursorStore] Keeps the cursor through a reload or a reboot.
 * @property {string} [cursorKey] Names the stored cursor, among those of the same server, user and patterns.
 * @property {(status: SubscriptionStatus) => void} [onStatus]
 * @property {AbortSignal} [signal] Closes the subscription.
 */

const OPTIONS = ["cursor", "last", "snapshot", "where", "conflate_ms", "priority", "cursorStore", "cursorKey", "onStatus", "signal"];

/** How much frame text may wait for a slow handler. */
const MAX_BACKLOG = 4 << 20;

/**
 * A subscription that outlives its connections. It has two positions: where the server
 * resumes, which moves as frames arrive, and `cursor`, which moves as they are handled.
 * @template [T=unknown]
 */
export class Subscription {
  /** @type {SubscriptionStatus} Changes in order with the messages. */
  status = { state: "waiting" };
  /** @type {string | undefined} Everything up to here has been handled. */
  cursor;

  #connection;
  #handler;
  #onError;
  /** The fields of the next subscribe frame. */
  #request;
  #snapshots;
  #options;
  /** @type {StoredCursor | undefined} */
  #stored;
  /** @type {string | null} The user whose stored cursor it has. */
  #user = null;
  /** @type {Origin} */
  #origin = { shown: [] };
  #backlog = new Backlog();
  #channel;
  #unbindSignal;

  /**
   * @param {Connection} connection
   * @param {string | readonly string[]} patterns
   * @param {(message: Message) => unknown} handler
   * @param {SubscribeOptions} options
   * @param {Report} [onError] Hears of the error that ends the subscription, in place of the client.
   */
  constructor(connection, patterns, handler, options, onError = (error) => connection.reportEnd(error)) {
    checkOptions(options, OPTIONS);
    const { cursorStore, cursorKey: _cursorKey, onStatus: _onStatus, signal, ...request } = options;
    assertOption(!(request.conflate_ms && (request.last || request.cursor || cursorStore)), '"conflate_ms" has no replay; give no last, cursor or cursorStore');

    this.cursor = request.cursor;
    this.#connection = connection;
    this.#handler = handler;
    this.#options = options;
    this.#onError = onError;
    this.#request = { ...request, where: copyQuery(options).where ?? undefined, subjects: parsePatterns(patterns) };
    this.#snapshots = request.snapshot === "none" ? undefined : new Snapshots();
    this.#channel = createChannel(
      connection,
      "subscribe",
      (link) => this.#prepare(link.session.user),
      (frame, text) => this.#receive(frame, text),
      () => this.#announce({ state: "waiting" }),
      (error) => (error ? this.#fail(error) : this.close()),
    );

    const close = () => this.close();
    signal?.addEventListener("abort", close);
    this.#unbindSignal = () => signal?.removeEventListener("abort", close);
    if (signal?.aborted) this.status = { state: "closed" };
    else this.#channel.open();
  }

  /**
   * Returns the `count` guaranteed messages before the oldest that it has given, oldest first. Fewer mean that history has no more.
   * @param {number} count
   * @param {ReadOptions} [options]
   * @returns {Promise<Message<T>[]>}
   */
  async older(count, options = {}) {
    const page = (await loadReads()).older(forReads, this.#connection, [this, this.#options, this.#request, () => this.#origin], count, options);
    return /** @type {Promise<Message<T>[]>} */ (page);
  }

  /** Ends the subscription at once: its handler is not called again. */
  close() {
    this.#end({ state: "closed" });
  }

  /** @param {SubscriptionStatus} status */
  #end(status) {
    this.#channel.close();
    this.#backlog.clear();
    this.#setStatus(status);
  }

  /**
   * Returns the fields to join with, unless a stored cursor must be read first. That belongs
   * to a user, and only a connection tells who that is.
   * @param {string} user
   */
  #prepare(user) {
    if (!this.#options.cursorStore || user === this.#user) return this.#request;
    this.#channel.pause();
    this.#enqueue(() => this.#loadCursor(user));
  }

  /** @param {string} user */
  async #loadCursor(user) {
    try {
      const { StoredCursor } = await import("./cursor.js");
      if (hasEnded(this.status)) return;
      this.#stored?.close();
      this.#stored = new StoredCursor(this.#options, this.#connection, failed);
      this.cursor = this.#request.cursor = await this.#stored.load(user, this.#request);
      this.#user = user;
      this.#channel.resume();
    } catch (cause) {
      this.#fail(failed("cursor_store_failed", "reading the cursor", cause));
    }
  }

  /** @type {Receiver} */
  #receive(frame, text) {
    const { cursor } = frame;
    this.#noteOrigin(frame);
    if (cursor) this.#request.cursor = cursor;

    if (frame.op === "message") return this.#admit(toMessage(frame, text), cursor, text.length);

    const status = catchUpStatus(frame);
    if (status) {
      this.#snapshots?.begin();
      this.#announce(status);
    } else if (frame.op === "synced") {
      // A subject that a filter left out may only have stopped matching.
      for (const deletion of this.#snapshots?.end(frame.full && isEmpty(this.#request.where)) ?? []) this.#deliver(deletion);
      this.#announce({ state: "live" });
    }
    if (cursor) this.#enqueue(() => this.#advance(cursor));
  }

  /**
   * After a resync the run of messages begins anew, unless some have been given and their seqs still hold.
   * @param {Frame} frame
   */
  #noteOrigin(frame) {
    let origin = this.#origin;
    origin.wake?.();
    if (frame.op === "resync" && (frame.reason !== "history_trimmed" || !(origin.given || origin.before))) origin = this.#origin = { shown: [] };
    origin.cursor ??= frame.cursor;
    origin.synced ||= frame.op === "synced";
    if (frame.op !== "message") return;
    origin.given ||= frame.cursor;
    if (!origin.synced && frame.type === "snapshot") origin.shown.push(frame.seq);
  }

  /**
   * A handler that cannot keep up leaves the server, and resumes when it has worked off its
   * backlog. It never leaves among the snapshots, which would start from the first again.
   * @param {Message} message
   * @param {string | undefined} cursor
   * @param {number} size
   */
  #admit(message, cursor, size) {
    if (this.#snapshots?.add(message) ?? true) this.#deliver(message, cursor, size);
    if (this.#backlog.size > MAX_BACKLOG + size && message.type !== "snapshot") {
      this.#channel.pause();
      this.#announce({ state: "catching_up", behind: true });
      this.#enqueue(() => this.#channel.resume());
    }
  }

  /**
   * A handler that fails ends the subscription, as it would end a loop, with the cursor before its message.
   * @param {Message} message
   * @param {string} [cursor]
   * @param {number} [size]
   */
  #deliver(message, cursor, size) {
    this.#enqueue(() => {
      const pending = callSafely(this.#handler, message, (error) => {
        cursor = undefined;
        this.#end(finalStatus(error));
        this.#connection.report(error);
      });
      return pending ? pending.then(() => this.#advance(cursor)) : this.#advance(cursor);
    }, size);
  }

  /** @param {string | undefined} cursor */
  #advance(cursor) {
    if (!cursor) return;
    this.cursor = cursor;
    this.#stored?.save(cursor);
  }

  /**
   * Ends the subscription after the messages that have arrived.
   * @param {TidegateError} error
   */
  #fail(error) {
    this.#channel.close();
    this.#enqueue(() => {
      this.#setStatus(finalStatus(error));
      this.#onError(error);
    });
  }

  /**
   * @param {() => unknown} step
   * @param {number} [size]
   */
  #enqueue(step, size) {
    if (!hasEnded(this.status)) this.#backlog.add(step, size);
  }

  /** @param {SubscriptionStatus} status */
  #announce(status) {
    this.#enqueue(() => this.#setStatus(status));
  }

  /** @param {SubscriptionStatus} status */
  #setStatus(status) {
    if (hasEnded(this.status)) return;
    if (hasEnded(status)) {
      this.#unbindSignal();
      this.#stored?.close();
    }
    this.status = status;
    this.#origin.wake?.();
    callSafely(this.#options.onStatus, status, this.#connection.report);
  }
}

/**
 * Returns the status that a frame brings, if it begins a catch-up.
 * @param {Frame} frame
 * @returns {SubscriptionStatus | undefined}
 */
export function catchUpStatus(frame) {
  if (frame.op === "resync") return { state: "resynced", reason: frame.reason };
  if (frame.op === "subscribed" || frame.op === "behind") return { state: "catching_up", behind: frame.op === "behind" };
}

/**
 * @param {SubscriptionStatus} status
 * @returns {status is Extract<SubscriptionStatus, { state: "closed" | "denied" }>}
 */
export function hasEnded(status) {
  return status.state === "closed" || status.state === "denied";
}
