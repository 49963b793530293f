/** @import { Connection } from "./connection.js" */
/** @import { forReads } from "./load-reads.js" */
/** @import { Message, Value, WireMessage } from "./message.js" */
/** @import { QueryChange, Where } from "./query.js" */
import { HTTPReader, toCore } from "./http.js";
import { rawData } from "./raw.js";

/**
 * @typedef {object} ReadOptions
 * @property {number} [timeoutMs] How long to retry while no server answers. Default 60,000.
 * @property {AbortSignal} [signal] Ends it with the signal's reason.
 */

/**
 * @typedef {object} HistoryQuery
 * @property {number} [before] The messages just before this seq. `Infinity` gives the newest.
 * @property {number | string | Date} [until] End before this time. With `limit`, the messages just before it.
 * @property {number | string | Date} [since] Start at this time, or at an age such as "15m".
 * @property {number} [after] Start after this seq.
 * @property {string} [cursor] Start after this cursor, or fail if messages are missing.
 * @property {number} [last] Start so many messages before the end.
 * @property {number} [limit] The most messages. Default 1,000, or `last` if that is more.
 * @property {Where | null} [where] Only the messages whose data matches, and every deletion.
 * @property {boolean} [count] Asks for `total`.
 */

/**
 * @typedef {HistoryQuery & ReadOptions} HistoryOptions
 * @typedef {QueryChange & { page?: string | null } & ReadOptions} SnapshotsOptions Without a `limit`, all pages are fetched.
 */

/**
 * @template [T=unknown]
 * @typedef {object} HistoryPage
 * @property {Message<T>[]} messages Oldest first.
 * @property {boolean} more There are further messages, in the direction of the read.
 * @property {string} cursor Reads or subscribes from the end of these.
 * @property {number} [next_before] The `before` of the older ones, if a read backwards has more.
 * @property {number} [total] With `count`: these messages and the further ones.
 * @property {true} [total_capped] Counting stopped early.
 * @property {true} [last_capped] The search for the `last` stopped with fewer.
 */

/**
 * @template [T=unknown]
 * @typedef {object} SnapshotsPage
 * @property {Value<T>[]} messages In the query's order, or else by subject.
 * @property {string} cursor A subscription from here misses no later change.
 * @property {string | null} next_page The `page` of the rest, if `limit` cut the list short.
 * @property {number} [total] With `where`, `order_by` or `offset`: how many match.
 */

const MAX_PAGE = 10_000;
const DEFAULT_HISTORY_LIMIT = 1000;

/**
 * Returns up to `limit` messages of history, in as many requests as the server's bounds call for.
 * @param {typeof forReads} shared
 * @param {Connection} connection
 * @param {string | readonly string[]} patterns
 * @param {HistoryOptions} options
 * @returns {Promise<HistoryPage>}
 */
export async function history(shared, connection, patterns, options) {
  const { checkOptions, copyQuery } = toCore(shared);
  checkOptions(options, ["before", "until", "since", "after", "cursor", "last", "limit", "where", "count", "timeoutMs", "signal"]);
  const { before, until, since, after, cursor, last, count, limit = Math.max(DEFAULT_HISTORY_LIMIT, last ?? 0) } = options;
  const query = { before: before === Infinity ? Number.MAX_SAFE_INTEGER : before, until, since, after, where: copyQuery(options).where };
  const listing = new Listing(shared, connection, "history", patterns, options);
  const get = (/** @type {object} */ start) => /** @type {Promise<HistoryPage>} */ (listing.get({ ...query, ...start }));

  // With `until`, a limit turns the read around, so one goes along only if the caller gave it.
  const sized = options.limit !== undefined;
  let result = await get({ cursor, last, count, limit: sized ? pageSize(limit) : undefined });
  while (result.more && result.messages.length < limit) {
    const { messages, next_before } = result;
    const next = await get({ ...(next_before ? { before: next_before } : { cursor: result.cursor }), limit: pageSize(limit - messages.length) });
    result = { ...result, more: next.more, next_before: next.next_before };
    result.messages = next_before ? next.messages.concat(messages) : messages.concat(next.messages);
    if (!next_before) result.cursor = next.cursor;
  }
  return result;
}

/**
 * Returns the latest values, up to `limit`.
 * @param {typeof forReads} shared
 * @param {Connection} connection
 * @param {string | readonly string[]} patterns
 * @param {SnapshotsOptions} options
 * @returns {Promise<SnapshotsPage>}
 */
export async function snapshots(shared, connection, patterns, options) {
  const { checkOptions, copyQuery } = toCore(shared);
  checkOptions(options, ["where", "order_by", "limit", "offset", "page", "timeoutMs", "signal"]);
  const query = copyQuery(options);
  const limit = query.limit ?? Infinity;
  const listing = new Listing(shared, connection, "snapshot", patterns, options);
  const get = (/** @type {object} */ start) => /** @type {Promise<SnapshotsPage>} */ (listing.get({ ...query, ...start }));

  // A view's query may ask for the total alone, where the route always gives a row.
  if (limit === 0) return { ...(await get({ offset: 0, limit: 1 })), messages: [], next_page: null };
  let result = await get({ page: options.page, limit: pageSize(limit) });
  while (result.next_page && result.messages.length < limit) {
    const { messages, next_page } = await get({ page: result.next_page, limit: pageSize(limit - result.messages.length) });
    result = { ...result, messages: result.messages.concat(messages), next_page };
  }
  return result;
}

/** @param {number} wanted What is no number stays so, for the server to refuse. */
function pageSize(wanted) {
  return Math.min(wanted, MAX_PAGE);
}

/** The requests of one call, to a route that lists messages. */
class Listing {
  #http;
  #path;
  #subjects;
  #type;
  #toMessage;

  /**
   * @param {typeof forReads} shared
   * @param {Connection} connection
   * @param {"history" | "snapshot"} route
   * @param {string | readonly string[]} patterns
   * @param {ReadOptions} options
   */
  constructor(shared, connection, route, patterns, { timeoutMs = 60_000, signal }) {
    const { TidegateError, parsePatterns, toMessage } = toCore(shared);
    const [first, ...others] = parsePatterns(patterns);
    if (!first) throw new TidegateError("bad_option", "give at least one pattern");
    this.#http = new HTTPReader(shared, connection, timeoutMs, signal);
    this.#path = `${route}/${encodeURIComponent(first.slice(1))}`;
    this.#subjects = others.length ? others : undefined;
    this.#type = /** @type {"historical" | "snapshot"} */ (route === "history" ? "historical" : "snapshot");
    this.#toMessage = toMessage;
  }

  /**
   * Returns one answer, with its messages as a subscription gives them.
   * @param {Record<string, unknown>} query
   * @returns {Promise<unknown>}
   */
  async get(query) {
    const { body, text } = await this.#http.get(this.#path, { ...query, subjects: this.#subjects }, "messages");
    const page = /** @type {{ messages: WireMessage[] }} */ (body);
    const raws = rawData(text);
    return { ...page, messages: page.messages.map((fields, i) => this.#toMessage({ type: this.#type, ...fields, ...(raws[i] && { raw: raws[i] }) })) };
  }
}
