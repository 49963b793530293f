/** @import { Connection } from "./connection.js" */
/** @import { Value, WireMessage } from "./message.js" */
/** @import { SubscriptionStatus } from "./subscription.js" */
import { Listeners } from "./listeners.js";
import { toMessage } from "./message.js";
import { checkOptions, demand } from "./options.js";
import { matches } from "./subject.js";
import { Subscription } from "./subscription.js";

/**
 * @typedef {object} ViewOptions
 * @property {readonly WireMessage[]} [initial] What to show until the server answers: the `messages` of `GET /v1/snapshot`.
 * @property {number} [conflate_ms] At most one update per subject in this time.
 * @property {AbortSignal} [signal] Closes the view.
 */

/** Changes gather for about one frame of a screen before listeners hear of them. */
const GATHER_MS = 16;

/**
 * The latest value of every subject that matches.
 * @template [T=unknown]
 */
export class View {
  /** @type {ReadonlyMap<string, Value<T>>} By subject. It is one map, changed in place. */
  messages;

  #subscription;
  /** @type {Listeners<ReadonlySet<string>>} */
  #listeners;
  /** @type {Set<string> | undefined} Set while a notification is due. */
  #changed;

  /**
   * @param {Connection} connection
   * @param {string | readonly string[]} patterns
   * @param {ViewOptions} options
   */
  constructor(connection, patterns, options) {
    checkOptions(options, ["initial", "conflate_ms", "signal"]);
    const { initial, ...rest } = options;
    const view = initialMessages(patterns, initial);
    this.messages = /** @type {Map<string, Value<T>>} */ (view);
    this.#listeners = new Listeners(connection.report);
    this.#subscription = new Subscription(
      connection,
      patterns,
      ({ subject, retained }) => retained === false || this.#gather().add(subject),
      { ...rest, onStatus: () => this.#gather() },
      { view },
    );
  }

  /** @returns {SubscriptionStatus} */
  get status() {
    return this.#subscription.status;
  }

  /**
   * Calls `listener` soon after the messages or the status change, with the subjects that were set or removed.
   * @param {(changed: ReadonlySet<string>) => void} listener
   * @returns {() => void} Stops that.
   */
  watch(listener) {
    return this.#listeners.add(listener);
  }

  close() {
    this.#subscription.close();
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
