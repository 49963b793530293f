/** @import { Connection } from "./connection.js" */
/** @import { Message, Value, WireMessage } from "./message.js" */
/** @import { SubscriptionStatus } from "./subscription.js" */
import { Listeners } from "./listeners.js";
import { toMessage } from "./message.js";
import { assertOption, checkOptions } from "./options.js";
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
const NOTIFY_DELAY_MS = 16;

/** Timers stop during sleep and cannot hold a distant time, so a long wait is taken in steps. */
const MAX_WAIT_MS = 10_000;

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
    const onStatus = () => {
      this.#pendingChanges();
      this.#removeExpired();
    };
    const onMessage = (/** @type {Message} */ { subject, retained, expires_at: expiry = Infinity }) => {
      if (retained === false) return;
      this.#pendingChanges().add(subject);
      if (expiry < this.#nextExpiry) this.#scheduleExpiry(expiry);
    };
    this.#subscription = new Subscription(connection, patterns, onMessage, { ...rest, onStatus }, { view });
    this.#removeExpired();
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
    let unhandled = new Set();
    return this.#listeners.add(async (changed) => {
      const subjects = new Set([...unhandled, ...changed]);
      unhandled = subjects;
      await listener(subjects);
      if (unhandled === subjects) unhandled = new Set();
    });
  }

  close() {
    this.#subscription.close();
  }

  /** Drops the values that have expired, of which the server says nothing. */
  #removeExpired() {
    if (hasEnded(this.status)) return this.#scheduleExpiry(Infinity);
    const now = this.#connection.now();
    let next = Infinity;
    for (const [subject, { expires_at: expiry = Infinity }] of this.messages) {
      if (expiry > now) {
        next = Math.min(next, expiry);
      } else {
        /** @type {Map<string, Value<T>>} */ (this.messages).delete(subject);
        this.#pendingChanges().add(subject);
      }
    }
    this.#scheduleExpiry(next);
  }

  /** @param {number} time */
  #scheduleExpiry(time) {
    this.#nextExpiry = time;
    clearTimeout(this.#expiryTimer);
    if (time < Infinity) this.#expiryTimer = setTimeout(() => this.#removeExpired(), Math.min(Math.max(time - this.#connection.now(), NOTIFY_DELAY_MS), MAX_WAIT_MS));
  }

  /** Returns the subjects of the next notification, and schedules it if none is due. */
  #pendingChanges() {
    if (this.#changed) return this.#changed;
    const changed = new Set();
    this.#changed = changed;
    setTimeout(() => {
      this.#changed = undefined;
      this.#listeners.notify(() => changed);
    }, NOTIFY_DELAY_MS);
    return changed;
  }
}

/**
 * Returns those of `initial` that match, by subject.
 * @param {string | readonly string[]} patterns
 * @param {readonly WireMessage[]} [initial]
 */
export function initialMessages(patterns, initial = []) {
  assertOption(Array.isArray(initial), '"initial" must be a list of messages');
  /** @type {Map<string, Value>} */
  const messages = new Map();
  for (const fields of initial) {
    const message = toMessage(fields);
    const wanted = [patterns].flat().some((pattern) => matches(pattern, message.subject));
    if (wanted && !message.deleted) messages.set(message.subject, message);
  }
  return messages;
}
