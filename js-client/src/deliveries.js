/** @import { Connection } from "./connection.js" */
/** @import { forReads } from "./load-reads.js" */
import { HTTPReader, toCore } from "./http.js";

/** @typedef {"pending" | "acked" | "cancelled" | "dead" | "dropped"} DeliveryState */

/**
 * What has become of a message at one consumer.
 * @template [Reply=unknown]
 * @typedef {object} Delivery
 * @property {string} consumer
 * @property {DeliveryState} state
 * @property {true} [in_flight] It is pending, and a worker has it.
 * @property {number} attempts
 * @property {number} time Since when it has been so.
 * @property {Reply} [reply] What came with the ack.
 * @property {string} [error] That of the last failed attempt.
 */

/**
 * @template [Reply=unknown]
 * @typedef {object} DeliveryReport
 * @property {number} seq
 * @property {string} subject
 * @property {number} time Of the publish.
 * @property {Record<DeliveryState, number>} counts Of all its consumers, whatever is listed.
 * @property {string} version Changes with the report.
 * @property {Delivery<Reply>[]} deliveries By name.
 * @property {string | null} next_page Set if `limit` cut the list short.
 */

/**
 * @typedef {object} DeliveriesOptions
 * @property {DeliveryState} [state] Lists only these.
 * @property {number} [limit] Lists only so many, which may be 0. By default all pages are fetched.
 * @property {string} [page] The name after which the list begins.
 * @property {number} [waitMs] The longest wait until none is pending.
 * @property {number} [timeoutMs] How long to retry while no server answers.
 * @property {AbortSignal} [signal] Ends it with the signal's reason.
 */

const MAX_PAGE = 10_000;

/** Less than a proxy commonly lets a request be silent. */
const MAX_POLL_MS = 25_000;

/**
 * Returns the report once none is pending, or after `waitMs`, which by default is at once.
 * @param {typeof forReads} core
 * @param {Connection} connection
 * @param {number} seq
 * @param {DeliveriesOptions} options
 */
export async function read(core, connection, seq, options) {
  const reader = new ReportReader(core, connection, seq, options, 0, 60_000);
  let first;
  do first = await reader.poll();
  while (!reader.isLast(first));
  return reader.complete(first);
}

/**
 * Yields the report at once and after each change, until none is pending or `waitMs` is over.
 * @param {typeof forReads} core
 * @param {Connection} connection
 * @param {number} seq
 * @param {DeliveriesOptions} options
 * @returns {AsyncGenerator<DeliveryReport, void, void>}
 */
export async function* follow(core, connection, seq, options) {
  const reader = new ReportReader(core, connection, seq, options, Infinity, Infinity);
  // No report has this version, so the first answer comes at once.
  for (let version = "none", last = false; !last; ) {
    const first = await reader.poll(version);
    last = reader.isLast(first);
    if (first.version !== version) yield await reader.complete(first);
    version = first.version;
  }
}

/** The requests of one call. */
class ReportReader {
  #http;
  #path;
  #options;
  #limit;
  #waitEnd;

  /**
   * @param {typeof forReads} core
   * @param {Connection} connection
   * @param {number} seq
   * @param {DeliveriesOptions} options
   * @param {number} defaultWaitMs
   * @param {number} defaultTimeoutMs
   */
  constructor(core, connection, seq, options, defaultWaitMs, defaultTimeoutMs) {
    const { TidegateError, checkOptions } = toCore(core);
    checkOptions(options, ["state", "limit", "page", "waitMs", "timeoutMs", "signal"]);
    const { limit = Infinity, waitMs = defaultWaitMs, timeoutMs = defaultTimeoutMs, signal } = options;
    if (!Number.isSafeInteger(seq) || seq < 1) throw new TidegateError("bad_option", "give the seq of a guaranteed message");
    this.#http = new HTTPReader(core, connection, timeoutMs, signal);
    this.#path = `deliveries/${seq}`;
    this.#options = options;
    this.#limit = limit;
    this.#waitEnd = performance.now() + waitMs;
  }

  /**
   * Returns the first page when none is pending or, with a version, when that has changed. It may return sooner.
   * @param {string} [version]
   */
  poll(version) {
    return this.#page(this.#options.page, 0, version, Math.min(this.#waitEnd, performance.now() + MAX_POLL_MS));
  }

  /** @param {DeliveryReport} report */
  isLast({ counts }) {
    return !counts.pending || performance.now() >= this.#waitEnd;
  }

  /**
   * Adds the other pages to the first.
   * @param {DeliveryReport} report
   */
  async complete(report) {
    while (report.next_page && report.deliveries.length < this.#limit) {
      const { deliveries, next_page } = await this.#page(report.next_page, report.deliveries.length);
      report = { ...report, deliveries: report.deliveries.concat(deliveries), next_page };
    }
    return report;
  }

  /**
   * @param {string | undefined} page
   * @param {number} listed
   * @param {string} [version]
   * @param {number} [holdUntil]
   */
  async #page(page, listed, version, holdUntil) {
    const query = { state: this.#options.state, limit: Math.min(this.#limit - listed, MAX_PAGE), page, version };
    return /** @type {DeliveryReport} */ ((await this.#http.get(this.#path, query, "counts", holdUntil)).body);
  }
}
