/** @import { Value } from "./message.js" */
import { isSame } from "./message.js";
import { compareSubjects } from "./subject.js";

/** Values that expire close together go in one pass. */
const MIN_WAIT_MS = 16;

/** Timers stop during sleep and cannot hold a distant time, so a long wait is taken in steps. */
const MAX_WAIT_MS = 10_000;

/** What a view shows. A feed makes all the changes of one result without yielding, so nobody sees a part of them. */
export class Table {
  messages;
  /** Whether the rows are as a server sent them, which those of `initial` need not be. */
  exact = false;

  #now;
  #onChange;
  /** @type {{ rows: readonly Value[], total: number } | undefined} The result of a query. It may have rows that have expired since. */
  #window;
  /** @type {string[] | undefined} In order. Made on demand, and good until a subject comes or goes. */
  #subjects;
  /** @type {readonly Value[] | undefined} Made on demand, and good until any change. */
  #rows;
  /** No value expires before this. */
  #nextExpiry = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #expiryTimer;

  /**
   * @param {Map<string, Value>} messages
   * @param {() => number} now What expires by this time is dropped.
   * @param {(subject: string) => void} onChange
   */
  constructor(messages, now, onChange) {
    this.messages = messages;
    this.#now = now;
    this.#onChange = onChange;
  }

  /** @returns {readonly Value[]} */
  get rows() {
    const { messages } = this;
    if (this.#window) return (this.#rows ??= this.#window.rows.filter((row) => messages.has(row.subject)));
    this.#subjects ??= [...messages.keys()].sort(compareSubjects);
    return (this.#rows ??= this.#subjects.map((subject) => /** @type {Value} */ (messages.get(subject))));
  }

  get total() {
    const unseen = this.#window ? this.#window.total - this.#window.rows.length : 0;
    return this.messages.size + unseen;
  }

  /**
   * Returns the row that it now has, which is the old one if that is the same message.
   * @param {Value} row
   */
  set(row) {
    const { subject, expires_at: expiry = Infinity } = row;
    const old = this.messages.get(subject);
    if (old && isSame(old, row)) return old;
    if (!old) this.#subjects = undefined;
    this.messages.set(subject, row);
    this.#changed(subject);
    if (expiry < this.#nextExpiry) this.#scheduleExpiry(expiry);
    return row;
  }

  /** @param {string} subject */
  delete(subject) {
    if (!this.messages.delete(subject)) return;
    this.#subjects = undefined;
    this.#changed(subject);
  }

  /**
   * Gives the rows the order and total of a query's result or, without one, the order of their subjects.
   * @param {{ rows: readonly Value[], total: number }} [window]
   */
  arrange(window) {
    if (window || this.#window) this.#rows = window?.rows.length === this.messages.size ? window.rows : undefined;
    this.#window = window;
  }

  /** Drops the values that have expired, and goes on doing so until `freeze`. */
  expire() {
    const now = this.#now();
    if (this.#nextExpiry > now) return this.#scheduleExpiry(this.#nextExpiry);
    let next = Infinity;
    for (const { subject, expires_at: expiry = Infinity } of this.messages.values()) {
      if (expiry > now) next = Math.min(next, expiry);
      else this.delete(subject);
    }
    this.#scheduleExpiry(next);
  }

  freeze() {
    clearTimeout(this.#expiryTimer);
  }

  /** @param {number} time */
  #scheduleExpiry(time) {
    this.#nextExpiry = time;
    clearTimeout(this.#expiryTimer);
    if (time < Infinity) this.#expiryTimer = setTimeout(() => this.expire(), Math.min(Math.max(time - this.#now(), MIN_WAIT_MS), MAX_WAIT_MS));
  }

  /** @param {string} subject */
  #changed(subject) {
    this.#rows = undefined;
    this.#onChange(subject);
  }
}
