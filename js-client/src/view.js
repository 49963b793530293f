/** @import { Connection } from "./connection.js" */
/** @import { Value, WireMessage } from "./message.js" */
/** @import { SubscriptionStatus } from "./subscription.js" */
import { Listeners } from "./listeners.js";
import { toMessage } from "./message.js";
import { checkOptions, demand } from "./options.js";
import { matches } from "./subject.js";
import { hasEnded, Subscription } from "./subscription.js";

/**
 * @typedef {object} ViewOptions
 * @property {readonly WireMessage[]} [initial] What to show until the server answers: the `messages` of `GET /v1/snapshot`.
 * @property {number} [conflate_ms] At most one update per subject in this time.
 * @property {"high" | "normal" | "low"} [priority] Its lane on the connection.
 * @property {AbortSignal} [signal] Closes the view.
 */

/** Changes gather for about one frame of a screen before listeners hear of them. */
const GATHER_MS = 16;

/** Timers stop during sleep and cannot hold a distant time, so a long wait is taken in steps. */
const LONGEST_WAIT_MS = 10_000;

/**
 * The latest value of every subject that matches.
 * @template [T=unknown]
 */
export class View {
  /** @type {ReadonlyMap<string, Value<T>>} By subject. It is one map, changed in place. */
  messages;

  #connection;
  #subscription;
  /** @type {Listeners<ReadonlySet<string>>} */
  #listeners;
  /** @type {Set<string> | undefined} Set while a notification is due. */
  #changed;
  /** No value expires before this. */
  #nextExpiry = Infinity;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #expiryTimer;

  /**
   * @param {Connection} connection
   * @param {string | readonly string[]} patterns
   * @param {ViewOptions} options
   */
  constructor(connection, patterns, options) {
    checkOptions(options, ["initial", "conflate_ms", "priority", "signal"]);
    const { initial, ...rest } = options;
    const view = initialMessages(patterns, initial);
    this.messages = /** @type {Map<string, Value<T>>} */ (view);
    this.#connection = connection;
    this.#listeners = new Listeners(connection.report);
    this.#subscription = new Subscription(
      connection,
      patterns,
      ({ subject, retained, expires_at: expiry = Infinity }) => {
        if (retained === false) return;
        this.#gather().add(subject);
        if (expiry < this.#nextExpiry) this.#sweepAt(expiry);
      },
      { ...rest, onStatus: () => (this.#gather(), this.#sweep()) },
      { view },
    );
    this.#sweep();
  }

  /** @returns {SubscriptionStatus} */
  get status() {
    return this.#subscription.status;
  }

  /**
   * Calls `listener` soon after the messages or the status change, with the subjects that were set or removed.
   * Until a call has succeeded, the next ones have its subjects too.
   * @param {(changed: ReadonlySet<string>) => unknown} listener
   * @returns {() => void} Stops that.
   */
  watch(listener) {
    let owed = new Set();
    return this.#listeners.add(async (changed) => {
      const subjects = new Set([...owed, ...changed]);
      owed = subjects;
      await listener(subjects);
      if (owed === subjects) owed = new Set();
    });
  }

  close() {
    this.#subscription.close();
  }

  /** Drops the values that have expired, of which the server says nothing. */
  #sweep() {
    if (hasEnded(this.status)) return this.#sweepAt(Infinity);
    const now = this.#connection.now();
    let next = Infinity;
    for (const [subject, { expires_at: expiry = Infinity }] of this.messages) {
      if (expiry > now) {
        next = Math.min(next, expiry);
      } else {
        /** @type {Map<string, Value<T>>} */ (this.messages).delete(subject);
        this.#gather().add(subject);
      }
    }
    this.#sweepAt(next);
  }

  /** @param {number} time */
  #sweepAt(time) {
    this.#nextExpiry = time;
    clearTimeout(this.#expiryTimer);
    if (time < Infinity) this.#expiryTimer = setTimeout(() => this.#sweep(), Math.min(Math.max(time - this.#connection.now(), GATHER_MS), LONGEST_WAIT_MS));
  }

  #gather() {
    if (this.#changed) return this.#changed;
    const changed = (this.#changed = new Set());
    setTimeout(() => {
      this.#changed = undefined;
      this.#listeners.notify(() => changed);
    }, GATHER_MS);
    return changed;
  }
}

/**
 * Returns those of `initial` that match, by subject.
 * @param {string | readonly string[]} patterns
 * @param {readonly WireMessage[]} [initial]
 */
export function initialMessages(patterns, initial = []) {
  demand(Array.isArray(initial), '"initial" must be a list of messages');
  /** @type {Map<string, Value>} */
  const messages = new Map();
  for (const fields of initial) {
    const message = toMessage(fields);
    const wanted = [patterns].flat().some((pattern) => matches(pattern, message.subject));
    if (wanted && !message.deleted) messages.set(message.subject, message);
  }
  return messages;
}
