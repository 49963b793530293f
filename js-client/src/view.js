/** @import { Connection } from "./connection.js" */
/** @import { TidegateError } from "./error.js" */
/** @import { Receiver } from "./link.js" */
/** @import { Value, WireMessage } from "./message.js" */
/** @import { Query, QueryChange } from "./query.js" */
/** @import { SubscriptionStatus } from "./subscription.js" */
import { Changes } from "./changes.js";
import { createChannel } from "./channel.js";
import { finalStatus } from "./error.js";
import { Feeds } from "./feeds.js";
import { toMessage } from "./message.js";
import { assertOption, checkOptions } from "./options.js";
import { copyQuery, isEmpty, mergeQuery, QUERY_PARTS } from "./query.js";
import { matches, parsePatterns } from "./subject.js";
import { catchUpStatus, hasEnded } from "./subscription.js";
import { Table } from "./table.js";

/**
 * @typedef {object} OwnOptions
 * @property {readonly WireMessage[]} [initial] What to show until the server answers: the `messages` of `GET /v1/snapshot`, for the same query.
 * @property {number} [conflate_ms] At most one update per subject in this time. Default 16.
 * @property {"high" | "normal" | "low"} [priority] Its lane on the connection.
 * @property {AbortSignal} [signal] Closes the view.
 */

/** @typedef {OwnOptions & QueryChange} ViewOptions */

/** About one frame of a screen. Updates that gather for so long compress together. */
const DEFAULT_CONFLATE_MS = 16;

/** The server replaces an expired row of a window by the next. Dropping it here first would show a gap. */
const WINDOW_GRACE_MS = 1000;

/** An answer that an update has outdated is awaited for at most so many frames. Were none awaited, a scroller would show nothing until it stops. */
const MAX_OUTDATED_FRAMES = 1000;

/**
 * The latest value of every subject that matches, or the result of a query on those.
 * @template [T=unknown]
 */
export class View {
  /** @type {ReadonlyMap<string, Value<T>>} The rows by subject. It is one map, changed in place. */
  messages;
  /** @type {Readonly<Query>} What `rows` and `total` answer. It follows an update once that is answered. */
  query;
  /** @type {SubscriptionStatus} */
  status = { state: "waiting" };

  #connection;
  #channel;
  #changes;
  #table;
  #feeds;
  #signal;
  /** Whether the next request must wait: for the answer to the last, for a retry or for a connection. */
  #busy = true;
  /** Counted from the last request. */
  #frames = 0;
  /** Whether it has ended only for want of a query that the server takes. */
  #reopens = false;
  #onAbort = () => this.close();

  /**
   * @param {Connection} connection
   * @param {string | readonly string[]} patterns
   * @param {ViewOptions} options
   */
  constructor(connection, patterns, options) {
    checkOptions(options, [...QUERY_PARTS, "initial", "conflate_ms", "priority", "signal"]);
    const { initial, conflate_ms, priority, signal } = options;
    const request = { subjects: parsePatterns(patterns), conflate_ms: conflate_ms ?? DEFAULT_CONFLATE_MS, priority, compress: true, delta: true };
    const messages = initialMessages(patterns, initial);
    this.query = mergeQuery({}, copyQuery(options));
    this.messages = /** @type {Map<string, Value<T>>} */ (messages);

    this.#connection = connection;
    this.#signal = signal;
    this.#changes = new Changes(connection.report);
    this.#table = new Table(messages, () => this.#expiryTime(), (subject) => this.#changes.add(subject));
    if (!isEmpty(this.query)) this.#table.arrange({ rows: [...messages.values()], total: messages.size });
    this.#feeds = new Feeds(this.#table, this.query, request.conflate_ms);
    this.#channel = createChannel(
      connection,
      "subscribe",
      () => ({ ...request, ...this.#feeds.request() }),
      (frame, text) => this.#receive(frame, text),
      (error) => this.#wait(error),
      (error) => this.#fail(error),
    );
    this.#open();
  }

  /** The messages in the query's order, or else by subject. Each change makes a new list. */
  get rows() {
    return /** @type {readonly Value<T>[]} */ (this.#table.rows);
  }

  /** How many subjects match, whatever the limit and the offset. */
  get total() {
    return this.#table.total;
  }

  /** Why the server refused a query, until an update gives the refused part again. */
  get error() {
    return this.#feeds.error;
  }

  /**
   * Calls `listener` soon after anything changes, with the subjects that were set or removed.
   * Until a call has succeeded, the next ones have its subjects too.
   * @param {(changed: ReadonlySet<string>) => unknown} listener
   * @returns {() => void} Stops that.
   */
  watch(listener) {
    return this.#changes.watch(listener);
  }

  /**
   * Changes parts of the query. The old result stays until the new one is whole. It can be called
   * at any rate: one request is in flight at a time, and the next has all that gathered meanwhile.
   * @param {QueryChange} change
   */
  update(change) {
    checkOptions(change, QUERY_PARTS);
    const copy = copyQuery(change);
    if (hasEnded(this.status) && !this.#reopens) return;
    if (this.error) this.#changes.add();
    this.#feeds.change(copy);
    if (!this.#feeds.outdated) return;
    if (this.#reopens) {
      this.#reopens = false;
      this.#wait();
      this.#open();
    } else if (!this.#busy) {
      const status = this.#beginRequest();
      // The calls of one tick make one request, unless something else has happened by then.
      queueMicrotask(() => this.status === status && this.#resubscribe());
    }
  }

  close() {
    this.#reopens = false;
    if (!hasEnded(this.status)) this.#setStatus({ state: "closed" });
  }

  #open() {
    this.#table.expire();
    this.#signal?.addEventListener("abort", this.#onAbort);
    if (this.#signal?.aborted) this.close();
    else this.#channel.open();
  }

  /** @param {TidegateError} [error] Why the server has put it off. */
  #wait(error) {
    this.#busy = true;
    this.#setStatus({ state: "waiting", ...(error && { error }) });
    // A query that does not fit the server may never do so.
    if (error && !isEmpty(this.#feeds.current.query)) this.#connection.report(error);
  }

  #beginRequest() {
    this.#busy = true;
    this.#setStatus({ state: "catching_up", behind: false });
    return this.status;
  }

  #resubscribe() {
    this.#beginRequest();
    this.#frames = 0;
    this.#channel.pause();
    this.#channel.resume();
  }

  /** @type {Receiver} */
  #receive(frame, text) {
    const status = catchUpStatus(frame);
    if (status) this.#setStatus(status);
    const outcome = this.#feeds.current.receive(frame, text);
    if (outcome === "again") this.#resubscribe();
    else if (outcome === "whole") this.#answered();
    else if (++this.#frames % MAX_OUTDATED_FRAMES === 0 && this.#feeds.outdated) this.#resubscribe();
  }

  #answered() {
    this.#table.exact = true;
    this.#feeds.answered();
    this.query = this.#feeds.current.query;
    this.#busy = false;
    if (this.#feeds.outdated) this.#resubscribe();
    else if (this.status.state === "live") this.#changes.add();
    else this.#setStatus({ state: "live" });
  }

  /** @param {TidegateError} [error] */
  #fail(error) {
    if (hasEnded(this.status)) return;
    const refused = !!this.#connection.link && (error?.code === "bad_request" || error?.code === "too_large");
    if (refused && this.#feeds.refused(error)) {
      this.#resubscribe();
    } else {
      this.#reopens = refused;
      this.#setStatus(finalStatus(error));
    }
    this.#connection.reportEnd(error);
  }

  #expiryTime() {
    const served = !isEmpty(this.query) && this.status.state !== "waiting";
    return this.#connection.now() - (served ? WINDOW_GRACE_MS : 0);
  }

  /** @param {SubscriptionStatus} status */
  #setStatus(status) {
    this.status = status;
    this.#changes.add();
    if (!hasEnded(status)) return this.#table.expire();
    this.#table.freeze();
    this.#channel.close();
    this.#signal?.removeEventListener("abort", this.#onAbort);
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
