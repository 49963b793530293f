/** @import { TidegateError } from "./error.js" */
/** @import { Query, QueryChange } from "./query.js" */
/** @import { Table } from "./table.js" */
import { PlainFeed } from "./plain-feed.js";
import { changedPart, isEmpty, mergeQuery } from "./query.js";
import { WindowFeed } from "./window-feed.js";

/**
 * @typedef {PlainFeed | WindowFeed} Feed Asks for one query, and applies the frames that answer it to the table.
 * @typedef {"whole" | "again" | undefined} Outcome Of a frame: the table has a whole result, or the feed must subscribe anew.
 */

/** Chooses a view's feed, as the application changes the query and the server answers or refuses it. */
export class Feeds {
  /** @type {Feed} Of the query that was asked last. */
  current;
  /** @type {TidegateError | undefined} The last refusal, until a change gives the refused part again. */
  error;

  #table;
  #conflateMs;
  /** @type {Feed | undefined} What to return to if the current one is refused. */
  #fallback;
  /** @type {QueryChange} The changes that have not been asked for. */
  #pending = {};
  /** @type {keyof Query | undefined} The part that `error` is about, if that is known. */
  #refusedPart;

  /**
   * @param {Table} table
   * @param {Query} query
   * @param {number} conflateMs
   */
  constructor(table, query, conflateMs) {
    this.#table = table;
    this.#conflateMs = conflateMs;
    this.current = this.#fallback = this.#create(query);
  }

  /** Whether the application now wants another query than the current feed's. */
  get outdated() {
    return this.#wanted() !== this.current.query;
  }

  /**
   * A change of another part, such as a scroll, leaves an error standing.
   * @param {QueryChange} change
   */
  change(change) {
    this.#pending = { ...this.#pending, ...change };
    if (this.#refusedPart ? this.#refusedPart in this.#pending : this.outdated) this.error = undefined;
  }

  /** Moves on to the wanted query, and returns the fields that ask for it. */
  request() {
    if (this.outdated) this.current = this.#create(this.#wanted());
    this.#pending = {};
    return this.current.request();
  }

  answered() {
    this.#fallback = this.current;
  }

  /**
   * Returns to the last query that worked, and keeps the later changes. Reports whether there is anything left to ask for.
   * @param {TidegateError} error
   */
  refused(error) {
    if (this.#fallback === this.current) this.#fallback = undefined;
    this.#refusedPart = this.#fallback && changedPart(this.#fallback.query, this.current.query);
    this.current = this.#fallback ?? this.current;
    this.error = error;
    this.change({}); // a later change may have put it right already
    return !!this.#fallback || this.outdated;
  }

  #wanted() {
    return mergeQuery(this.current.query, this.#pending);
  }

  /** @param {Query} query */
  #create(query) {
    return isEmpty(query) ? new PlainFeed(this.#table, query, this.#conflateMs) : new WindowFeed(this.#table, query);
  }
}
