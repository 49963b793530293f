/** @import { Outcome } from "./feeds.js" */
/** @import { Frame, WindowFrame } from "./frames.js" */
/** @import { Value } from "./message.js" */
/** @import { Query } from "./query.js" */
/** @import { Table } from "./table.js" */
import { fingerprint, toHex } from "./fingerprint.js";
import { decodeMessage } from "./patch.js";

const MAX_HAVE_ROWS = 10_000;

/**
 * Keeps a table equal to the result of a query. The server describes each result by the one before,
 * and the first by the rows that the table had, whichever query those answered.
 */
export class WindowFeed {
  #table;
  /** @type {readonly Value[]} The last result as the server knows it, with any rows that have expired here. */
  #previous = [];
  /** @type {Map<string, Value>} The same, by subject. */
  #bases = new Map();
  /** @type {Value[]} The messages since then. */
  #fresh = [];
  #first = true;

  /**
   * @param {Table} table
   * @param {Query} query
   */
  constructor(table, query) {
    this.#table = table;
    this.query = query;
  }

  request() {
    this.#previous = this.#table.exact ? this.#table.rows.slice(0, MAX_HAVE_ROWS) : [];
    this.#bases = new Map(this.#previous.map((row) => [row.subject, row]));
    this.#fresh = [];
    this.#first = true;
    // An offset makes it a window, also if the query has only a filter.
    return { offset: 0, ...this.query, have_rows: this.#previous.map(fingerprint).map(toHex).join("") || undefined };
  }

  /**
   * @param {Frame} frame
   * @param {string} text
   * @returns {Outcome}
   */
  receive(frame, text) {
    if (frame.op === "window") return this.#commit(frame);
    if (frame.op !== "message") return;
    const row = decodeMessage(frame, text, this.#bases.get(frame.subject));
    if (!row) {
      this.#table.exact = false;
      return "again";
    }
    this.#fresh.push(/** @type {Value} */ (row));
  }

  /**
   * Only the rows that came or went touch a map, since a window can be large.
   * @param {WindowFrame} frame
   * @returns {Outcome}
   */
  #commit({ rows: runs, total }) {
    const table = this.#table;
    const bases = this.#bases;
    const fresh = this.#fresh.splice(0).map((row) => table.set(row));
    const { rows, dropped } = applyRuns(runs, this.#previous, fresh);

    for (const { subject } of dropped) bases.delete(subject);
    for (const row of fresh) bases.set(row.subject, row);
    for (const { subject } of this.#first ? table.messages.values() : dropped) {
      if (!bases.has(subject)) table.delete(subject);
    }
    // The application gets a copy, since it may well sort or reverse what it is given.
    table.arrange({ rows: [...rows], total });
    this.#previous = rows;
    this.#first = false;
    return "whole";
  }
}

/**
 * Returns the new list, and the rows of the previous one that it does not take.
 * @param {WindowFrame["rows"]} runs
 * @param {readonly Value[]} previous
 * @param {Value[]} fresh
 */
function applyRuns(runs, previous, fresh) {
  const rows = [];
  const taken = new Uint8Array(previous.length);
  let next = 0;
  for (const run of runs) {
    if (typeof run === "number") {
      for (const row of fresh.slice(next, next + run)) rows.push(row);
      next += run;
    } else {
      const [from, count] = run;
      for (let i = from; i < from + count; i++) rows.push(previous[i]);
      taken.fill(1, from, from + count);
    }
  }
  const dropped = [];
  for (let i = taken.indexOf(0); i >= 0; i = taken.indexOf(0, i + 1)) dropped.push(previous[i]);
  return { rows, dropped };
}
