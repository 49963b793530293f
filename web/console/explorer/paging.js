import { History, toRow } from "./history.js";

/** @import { Message, SubscriptionStatus, Tidegate } from "../sdk.js" */
/** @import { Count, Row } from "./history.js" */

const [shortestPauseMs, retryMs, longestPauseMs] = [500, 2000, 30_000];

/** @type {Count} */
const none = { count: 0, capped: false };

/** @param {Row} row A snapshot that comes by itself is not in history. */
const isStored = ({ seq, type }) => !!seq && type !== "snapshot";

/**
 * One subject's messages, a page at a time. The newest page goes on live.
 * Any other is named by the seq that it comes before, so new messages never move it.
 */
export class HistoryPages {
  /** @type {number | undefined} Unset for the live page. */
  before;
  /** Whether the page that `before` names has yet to come. The last one stays until then. */
  loading = false;
  /** @type {Count | undefined} The stored messages in all. */
  total;
  /** Those that are newer than the page. */
  newer = none;
  /** @type {unknown} Why the page or its counts could not be read. They are tried again. */
  error;
  /** @type {string | undefined} Why the live page may have a gap. */
  resync;

  /** @type {Row[]} Newest first. */
  #live = [];
  /** @type {readonly Row[] | undefined} What is shown in place of those. */
  #still;
  #lastSeq = 0;
  #history;
  #size;
  #onChange;
  #subscription;
  /** Ends the reads for the page. */
  #reading = new AbortController();
  #stale = false;
  #refreshing = false;

  /**
   * @param {Tidegate} client
   * @param {{ subject: string, where: Record<string, unknown> | undefined, size: number }} what
   * @param {() => void} onChange
   */
  constructor(client, { subject, where, size }, onChange) {
    this.#history = new History(subject, where);
    this.#size = size;
    this.#onChange = onChange;
    this.#subscription = client.subscribe(subject, (message) => this.#add(message), { last: size, where, onStatus: (status) => this.#noteStatus(status) });
    this.#read();
  }

  get status() {
    return this.#subscription.status;
  }

  /** Whether the live page is held for a moment. */
  get held() {
    return !this.before && !!this.#still;
  }

  /** Newest first. The list does not change later. */
  get rows() {
    return this.#still ?? [...this.#live];
  }

  /** How many of the rows the counts include. */
  get stored() {
    return (this.#still ?? this.#live).filter(isStored).length;
  }

  /** The `before` of the page that follows, if there is one. */
  get older() {
    const rows = this.#still ?? this.#live;
    const oldest = rows.findLast(isStored)?.seq;
    if (this.loading || !this.total) return undefined;
    if (this.total.capped) return oldest; // a short page may only be where the search stopped
    const isLast = rows.length < this.#size || this.newer.count + this.stored >= this.total.count;
    return isLast ? undefined : (oldest ?? this.before ?? this.#lastSeq + 1);
  }

  /**
   * Returns the `before` of the page that follows a seq, or nothing if that is the live one.
   * @param {number} seq
   */
  pageAfter(seq) {
    return this.#history.endOfPage(seq, this.#size, this.#reading.signal);
  }

  /** Keeps the live page as it is now, with its standard messages, and returns the `before` that it then has. */
  pin() {
    if (this.before) return this.before;
    this.hold(true);
    const before = (this.before = (this.rows.find(isStored)?.seq ?? this.#lastSeq) + 1);
    this.#read();
    return before;
  }

  /**
   * Holds the live page for a moment, or lets it go on.
   * @param {boolean} held
   */
  hold(held) {
    if (this.before || held === this.held) return;
    this.#still = held ? this.rows : undefined;
    this.#onChange();
  }

  /** @param {number | undefined} before */
  turnTo(before) {
    if (before === this.before) return;
    this.#still = before ? this.rows : undefined;
    this.before = before;
    this.loading = !!before;
    if (!before) this.newer = none;
    this.#read();
  }

  close() {
    this.#reading.abort();
    this.#subscription.close();
  }

  /** @param {Message} message */
  #add(message) {
    // A snapshot can be older than the history before it, where later messages were not retained.
    const newer = message.type === "snapshot" ? this.#live.filter(({ time }) => time > message.time).length : 0;
    this.#live.splice(newer, 0, toRow(message));
    if (this.#live.length > this.#size) this.#live.pop();
    if (message.seq && message.type !== "snapshot") {
      this.#lastSeq = message.seq;
      this.#refreshSoon();
    }
    this.#onChange();
  }

  /** @param {SubscriptionStatus} status */
  #noteStatus(status) {
    if (status.state === "resynced") this.resync = status.reason;
    if (status.state === "live") this.#refreshSoon();
    this.#onChange();
  }

  /** Drops the reads for the last page, and begins those for this one. */
  #read() {
    this.#reading.abort();
    this.#reading = new AbortController();
    this.#refreshing = false;
    this.#refreshSoon();
    this.#onChange();
  }

  /** Counting a long history is work for the server, so it gets a fifth of the time at most, and none while the tab is hidden. */
  async #refreshSoon() {
    this.#stale = true;
    if (this.#refreshing) return;
    this.#refreshing = true;
    const { signal } = this.#reading;
    while (this.#stale && this.status.state === "live") {
      const start = performance.now();
      await this.#refresh(signal);
      const pauseMs = Math.min(Math.max(this.error ? retryMs : shortestPauseMs, 4 * (performance.now() - start)), longestPauseMs);
      await new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), pauseMs));
      if (signal.aborted) return;
    }
    this.#refreshing = false;
  }

  /** @param {AbortSignal} signal */
  async #refresh(signal) {
    const { before } = this;
    this.#stale = false;
    try {
      const [rows, newer, rest] = await Promise.all([
        before && this.loading ? this.#history.page(before, this.#size, signal) : undefined,
        before ? this.#history.count({ after: before - 1 }, signal) : none,
        this.#history.count(before ? { before } : {}, signal),
      ]);
      signal.throwIfAborted();
      const total = { count: newer.count + rest.count, capped: newer.capped || rest.capped };
      Object.assign(this, { newer, total, loading: false, error: undefined });
      if (rows) this.#still = rows;
    } catch (error) {
      if (signal.aborted) return;
      this.error = error;
      this.#stale = true;
    }
    this.#onChange();
  }
}
