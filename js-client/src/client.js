/** @import { ConnectionOptions, ConnectionStatus } from "./connection.js" */
/** @import { DeliveriesOptions, DeliveryReport } from "./deliveries.js" */
/** @import { Draft, PublishOptions, WaitOptions } from "./draft.js" */
/** @import { TidegateError } from "./error.js" */
/** @import { PublishResult } from "./frames.js" */
/** @import { Handler } from "./handler.js" */
/** @import { HistoryOptions, HistoryPage, SnapshotsOptions, SnapshotsPage } from "./listings.js" */
/** @import { Message, Value } from "./message.js" */
/** @import { ServerOption } from "./servers.js" */
/** @import { SubscribeOptions } from "./subscription.js" */
/** @import { UpdateOptions, Updater, UpdateResult } from "./update.js" */
/** @import { ViewOptions } from "./view.js" */
/** @import { ConsumeOptions } from "./worker.js" */
import { Connection } from "./connection.js";
import { forRequests } from "./core.js";
import { encodeBatch, MESSAGE_OPTIONS } from "./draft.js";
import { callSafely, loadFailed } from "./error.js";
import { iterate } from "./iterate.js";
import { forReads, loadReads } from "./load-reads.js";
import { assertOption, checkOptions } from "./options.js";
import { Outbox } from "./outbox.js";
import { Servers } from "./servers.js";
import { parseSubject } from "./subject.js";
import { Subscription } from "./subscription.js";
import { View } from "./view.js";
import { Worker } from "./worker.js";

/**
 * @typedef {object} OwnOptions
 * @property {string | URL} [url] The server, with its path prefix if it has one.
 * @property {readonly ServerOption[]} [urls] Or several, which may have weights.
 * @property {number} [outboxBytes] The bound on publishes that await an answer. Default 8 MiB.
 * @property {(status: ConnectionStatus) => void} [onStatus]
 * @property {(error: TidegateError) => void} [onError] Hears of failures that no call can return. Default `console.error`.
 */

/** @typedef {OwnOptions & ConnectionOptions} ClientOptions */

const OPTIONS = ["url", "urls", "token", "shared", "WebSocket", "timeoutMs", "retryMs", "maxRetryMs", "outboxBytes", "onStatus", "onError"];
const WAIT_OPTIONS = ["timeoutMs", "signal"];

/** A client of a Tidegate server. It connects at its first use, and reconnects until it is closed. */
export class Tidegate {
  #connection;
  #outbox;

  /** @param {ClientOptions} options */
  constructor(options) {
    checkOptions(options, OPTIONS);
    const { url, urls, outboxBytes = 8 << 20, onStatus, onError = console.error } = options;
    const servers = url ? !urls && [url] : urls;
    assertOption(Array.isArray(servers) && servers.length, 'give either "url" or a list of "urls"');

    this.#connection = new Connection(new Servers(servers), options, (error) => callSafely(onError, error, console.error));
    this.#outbox = new Outbox(this.#connection, outboxBytes);
    if (onStatus) this.watch(onStatus);
  }

  /** @returns {ConnectionStatus} */
  get status() {
    return this.#connection.status;
  }

  /**
   * Calls `listener` whenever the status changes.
   * @param {(status: ConnectionStatus) => void} listener
   * @returns {() => void} Stops that.
   */
  watch(listener) {
    return this.#connection.listeners.add(listener);
  }

  /**
   * Calls `handler` with each message. If it returns a promise, the next message waits for that.
   * @template [T=unknown]
   * @overload
   * @param {string | readonly string[]} patterns
   * @param {(message: Message<T>) => unknown} handler
   * @param {SubscribeOptions} [options]
   * @returns {Subscription<T>}
   */
  /**
   * Returns the messages for a `for await` loop. Leaving the loop closes the subscription.
   * @template [T=unknown]
   * @overload
   * @param {string | readonly string[]} patterns
   * @param {SubscribeOptions} [options]
   * @returns {Subscription<T> & AsyncIterable<Message<T>>}
   */
  /**
   * @param {string | readonly string[]} patterns
   * @param {((message: Message) => unknown) | SubscribeOptions} [handler]
   * @param {SubscribeOptions} [options]
   */
  subscribe(patterns, handler, options = {}) {
    if (typeof handler === "function") return new Subscription(this.#connection, patterns, handler, options);
    assertOption(!handler || arguments.length < 3, "the handler must be a function, and come before the options");
    return iterate(this.#connection, patterns, handler ?? options);
  }

  /**
   * Returns the latest value of each subject, or the result of a query on those, and keeps that current.
   * @template [T=unknown]
   * @param {string | readonly string[]} patterns
   * @param {ViewOptions} [options]
   * @returns {View<T>}
   */
  view(patterns, options = {}) {
    return new View(this.#connection, patterns, options);
  }

  /**
   * Works for a consumer. A message is acknowledged when `handler` resolves, and comes again if it throws.
   * @template [T=unknown]
   * @param {string} name
   * @param {Handler<T>} handler
   * @param {ConsumeOptions} [options]
   * @returns {Worker}
   */
  consume(name, handler, options = {}) {
    return new Worker(this.#connection, this.#outbox, name, /** @type {Handler} */ (handler), options);
  }

  /**
   * Publishes a JSON value, bytes or a deletion. Unless it is standard, it is retried until answered, and takes effect once.
   * @param {string} subject
   * @param {unknown} data
   * @param {PublishOptions} [options]
   * @returns {Promise<PublishResult>}
   */
  async publish(subject, data, options = {}) {
    return (await this.#outbox.publish(encodeBatch([toDraft(subject, data, options)], options.timeoutMs), options))[0];
  }

  /**
   * Publishes all of the messages or none.
   * @param {readonly Draft[]} messages
   * @param {WaitOptions} [options]
   * @returns {Promise<PublishResult[]>}
   */
  async publishBatch(messages, options = {}) {
    checkOptions(options, WAIT_OPTIONS);
    assertOption(Array.isArray(messages), "a batch must be a list of messages");
    return messages.length ? this.#outbox.publish(encodeBatch(messages, options.timeoutMs), options) : [];
  }

  /**
   * Publishes what `change` makes of the subject's value, and starts over if that has changed meanwhile. It takes effect once.
   * @template [T=unknown]
   * @param {string} subject
   * @param {Updater<T>} change
   * @param {UpdateOptions} [options]
   * @returns {Promise<UpdateResult<T> | undefined>} Nothing if `change` returned nothing.
   */
  async update(subject, change, options = {}) {
    const result = (await loadReads()).update(forReads, this.#connection, this, parseSubject(subject), /** @type {Updater} */ (change), options);
    return /** @type {Promise<UpdateResult<T> | undefined>} */ (result);
  }

  /**
   * Returns guaranteed messages, oldest first: from the start of history, or those just before `before`.
   * @template [T=unknown]
   * @param {string | readonly string[]} patterns
   * @param {HistoryOptions} [options]
   * @returns {Promise<HistoryPage<T>>}
   */
  async history(patterns, options = {}) {
    return /** @type {Promise<HistoryPage<T>>} */ ((await loadReads()).history(forReads, this.#connection, patterns, options));
  }

  /**
   * Returns the latest value of each subject, or the result of a query on those, once.
   * @template [T=unknown]
   * @param {string | readonly string[]} patterns
   * @param {SnapshotsOptions} [options]
   * @returns {Promise<SnapshotsPage<T>>}
   */
  async snapshots(patterns, options = {}) {
    return /** @type {Promise<SnapshotsPage<T>>} */ ((await loadReads()).snapshots(forReads, this.#connection, patterns, options));
  }

  /**
   * Publishes a message with a `reply_to`, and returns the first answer.
   * @template [T=unknown]
   * @param {string} subject
   * @param {unknown} data
   * @param {Omit<PublishOptions, "reply_to" | "deleted">} [options]
   * @returns {Promise<Value<T>>}
   */
  async request(subject, data, options = {}) {
    const draft = toDraft(subject, data, options);
    assertOption(!draft.reply_to, 'a request chooses its own "reply_to"');
    // A request is no state: as a snapshot, every later responder would answer it again.
    const question = encodeBatch([{ ...draft, retained: draft.retained ?? !!(draft.append || draft.ephemeral), reply_to: undefined }], options.timeoutMs);
    const answer = (await import("./request.js").catch(loadFailed)).request(forRequests, this.#connection, this.#outbox, question, options);
    return /** @type {Promise<Value<T>>} */ (answer);
  }

  /**
   * Returns what has become of a guaranteed message at each consumer. With `waitMs`, it first waits until none is pending.
   * @template [Reply=unknown]
   * @param {number} seq
   * @param {DeliveriesOptions} [options]
   * @returns {Promise<DeliveryReport<Reply>>}
   */
  async deliveries(seq, options = {}) {
    return /** @type {Promise<DeliveryReport<Reply>>} */ ((await loadReads()).read(forReads, this.#connection, seq, options));
  }

  /**
   * Yields that report at once and after each change, until none is pending.
   * @template [Reply=unknown]
   * @param {number} seq
   * @param {DeliveriesOptions} [options]
   * @returns {AsyncGenerator<DeliveryReport<Reply>, void, void>}
   */
  async *followDeliveries(seq, options = {}) {
    yield* /** @type {AsyncGenerator<DeliveryReport<Reply>, void, void>} */ ((await loadReads()).follow(forReads, this.#connection, seq, options));
  }

  /** Drops the connection until `resume`. Subscriptions and guaranteed publishes wait. */
  pause() {
    this.#connection.pause();
  }

  /** Connects now, if there is no connection. */
  resume() {
    this.#connection.resume();
  }

  /** Ends the connection and every subscription and worker for good. Publishes without an answer are rejected. */
  close() {
    this.#connection.close();
  }
}

/**
 * @param {string} subject
 * @param {unknown} data
 * @param {PublishOptions} options
 * @returns {Draft}
 */
function toDraft(subject, data, options) {
  checkOptions(options, [...MESSAGE_OPTIONS, ...WAIT_OPTIONS]);
  const { timeoutMs: _timeoutMs, signal: _signal, ...fields } = options;
  return { subject, data, ...fields };
}
