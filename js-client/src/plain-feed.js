/** @import { Outcome } from "./feeds.js" */
/** @import { Frame, MessageFrame, SyncedFrame } from "./frames.js" */
/** @import { Value } from "./message.js" */
/** @import { Query } from "./query.js" */
/** @import { Table } from "./table.js" */
import { bucketOf, differingBuckets, digest } from "./fingerprint.js";
import { decodeMessage } from "./patch.js";
import { catchUpStatus } from "./subscription.js";

/** @typedef {{ since: number, buckets?: number, resend?: number[] }} Have */

const MAX_BUCKETS = 16_384;

/** A message has its time before it takes effect, so one that a catch-up just missed can be older than that catch-up. */
const COMMIT_MARGIN_MS = 50;

/**
 * Keeps a table equal to all the snapshots of its patterns. After a break it takes these steps,
 * until the digest of its rows equals the server's:
 *
 * 1. It asks for what is newer than all that it has.
 * 2. It asks for a sum of each bucket of rows.
 * 3. It drops its rows in the buckets that differ, and asks for those.
 * 4. It asks for everything.
 */
export class PlainFeed {
  #table;
  #conflateMs;
  /** @type {Have | undefined} What to ask with. Unset while the table is no base. */
  #have;
  /** The highest time of any message. */
  #newest = 0;
  /** @type {Map<string, Value | undefined>} Changes that wait for a whole result. They outlast a break. */
  #staged = new Map();
  /** @type {Set<string> | undefined} The subjects of the catch-up under way. */
  #mentioned;
  /** Whether the table and the staged changes are known to be what this subscription has sent. */
  #verified = false;

  /**
   * @param {Table} table
   * @param {Query} query It is empty.
   * @param {number} conflateMs Only above 0 does the server take `have`, and say where a round of updates ends.
   */
  constructor(table, query, conflateMs) {
    this.#table = table;
    this.query = query;
    this.#conflateMs = conflateMs;
  }

  request() {
    this.#verified = false;
    if (!this.#conflateMs || !this.#table.messages.size) this.#have = undefined;
    if (!this.#have) this.#newest = 0;
    return { have: this.#have, conflate_ms: this.#conflateMs };
  }

  /**
   * @param {Frame} frame
   * @param {string} text
   * @returns {Outcome}
   */
  receive(frame, text) {
    if (frame.op === "message") return this.#take(frame, text);
    if (frame.op === "synced") return this.#finish(frame);
    if (frame.op === "round") this.#commit();
    if (catchUpStatus(frame)) this.#mentioned = new Set();
  }

  /**
   * @param {MessageFrame} frame
   * @param {string} text
   * @returns {Outcome}
   */
  #take(frame, text) {
    const { subject } = frame;
    if (frame.retained === false) return;
    if (frame.append) {
      this.#conflateMs = 1; // the least at which the server sends whole texts
      return this.#askAgain(undefined);
    }
    const base = this.#staged.has(subject) ? this.#staged.get(subject) : this.#have && this.#table.messages.get(subject);
    const message = decodeMessage(frame, text, base);
    if (!message) return this.#askAgain(undefined);

    this.#newest = Math.max(this.#newest, message.time);
    this.#staged.set(subject, message.deleted ? undefined : message);
    if (this.#mentioned) this.#mentioned.add(subject);
    else if (!this.#conflateMs) this.#commit();
  }

  /**
   * @param {SyncedFrame} frame
   * @returns {Outcome}
   */
  #finish(frame) {
    const have = this.#have;
    const { full, time = Infinity } = frame;
    // After a failover the clock may be behind, and newer messages have lower times.
    this.#newest = Math.min(this.#newest, time);
    if (full) {
      this.#keep((row) => this.#mentioned?.has(row.subject));
    } else if (have && !this.#verified) {
      const rows = this.#keep(({ expires_at: expiry }) => !expiry || expiry > time);
      if (digest(rows) !== frame.digest) return this.#repair(have, rows, frame);
    }
    this.#verified = true;
    this.#mentioned = undefined;
    this.#commit();
    this.#table.arrange();
    return "whole";
  }

  /**
   * Takes the next step, since the rows are not the server's.
   * @param {Have} have The last step.
   * @param {Value[]} rows
   * @param {SyncedFrame} frame
   */
  #repair({ buckets }, rows, { time, sums }) {
    if (!time || (buckets && !sums)) return this.#askAgain(undefined);
    const since = Math.min(this.#newest, time - COMMIT_MARGIN_MS);
    if (!buckets || !sums) return this.#askAgain({ since, buckets: Math.min(Math.ceil(16 * Math.sqrt(rows.length + 1)), MAX_BUCKETS) });

    const resend = new Set(differingBuckets(rows, sums));
    this.#keep((row) => !resend.has(bucketOf(row, buckets)));
    return this.#askAgain({ since, buckets, resend: [...resend] });
  }

  /**
   * @param {Have | undefined} have
   * @returns {Outcome}
   */
  #askAgain(have) {
    this.#have = have;
    return "again";
  }

  /**
   * Returns the rows that pass a test, of those that the table is about to have, and stages the removal of the others.
   * @param {(row: Value) => unknown} test
   */
  #keep(test) {
    const kept = [];
    for (const [subject, row] of new Map([...this.#table.messages, ...this.#staged])) {
      if (row && test(row)) kept.push(row);
      else this.#staged.set(subject, undefined);
    }
    return kept;
  }

  #commit() {
    for (const [subject, row] of this.#staged) {
      if (row) this.#table.set(row);
      else this.#table.delete(subject);
    }
    this.#staged.clear();
    this.#have = { since: this.#newest };
  }
}
