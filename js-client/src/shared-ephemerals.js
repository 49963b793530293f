/** @import { PublishResult } from "./frames.js" */

/** @typedef {{ subject: string, ephemeral?: boolean, deleted?: boolean, retained?: boolean, idempotency_key?: string }} Write What matters here of a published message. */

/**
 * The server deletes an ephemeral value when its connection ends, and a shared one outlives its tabs.
 * This deletes the values of a tab that has left, unless someone has set them since.
 */
export class EphemeralOwners {
  #write;
  #lastRef;
  #isPresent;
  #signal;
  /** @type {Map<string, { ref: number, key?: string }>} By subject: the publish that set it, whose ref tells the tab. */
  #values = new Map();
  /** @type {Map<number, Write[]>} By ref: the frames without an answer that may change those. */
  #pending = new Map();
  /** @type {Map<number, string>} By ref: the subjects that are being deleted. */
  #deleting = new Map();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #retryTimer;

  /**
   * @param {(text: string) => void} write
   * @param {number} base Of the refs that it may use.
   * @param {(ref: number) => boolean} isPresent Whether the tab that used a ref is still there.
   * @param {AbortSignal} signal
   */
  constructor(write, base, isPresent, signal) {
    this.#write = write;
    this.#lastRef = base;
    this.#isPresent = isPresent;
    this.#signal = signal;
    signal.addEventListener("abort", () => clearTimeout(this.#retryTimer));
  }

  /**
   * Notes a publish or an ack.
   * @param {number} ref
   * @param {string} text
   */
  sending(ref, text) {
    if (!this.#values.size && !this.#pending.size && !text.includes('"ephemeral":true')) return;
    /** @type {{ messages?: Write[], publish?: Write[] }} */
    const { messages, publish } = JSON.parse(text);
    const writes = (messages ?? publish)?.map(({ subject, ephemeral, deleted, retained, idempotency_key }) => ({ subject, ephemeral: ephemeral && !deleted, retained, idempotency_key }));
    if (writes) this.#pending.set(ref, writes);
  }

  /**
   * Tells whether a frame that awaits its answer has an ephemeral value, while some that exist are another tab's.
   * @param {number} ref
   * @param {(ref: number) => boolean} isAnothers
   */
  competes(ref, isAnothers) {
    return Boolean(this.#pending.get(ref)?.some(({ ephemeral }) => ephemeral)) && [...this.#values.values()].some((value) => isAnothers(value.ref));
  }

  /**
   * @param {number} ref
   * @param {string} text
   */
  answered(ref, text) {
    const writes = this.#pending.get(ref);
    const deleted = this.#deleting.get(ref);
    if (!writes && !deleted) return;
    /** @type {{ results?: PublishResult[], retry?: boolean, retry_after_ms?: number }} */
    const { results = [], retry, retry_after_ms: delayMs = 1000 } = JSON.parse(text);
    this.#pending.delete(ref);
    this.#deleting.delete(ref);

    if (writes) {
      results.forEach((result, index) => this.#published(ref, writes[index], result));
      this.sweep();
    } else if (retry) {
      clearTimeout(this.#retryTimer);
      this.#retryTimer = setTimeout(() => this.sweep(), delayMs);
    } else if (deleted && !this.#isPresent(this.#values.get(deleted)?.ref ?? 0)) {
      this.#values.delete(deleted);
    }
  }

  /** Deletes the values of absent tabs. A subject with a publish under way waits for its answer. */
  sweep() {
    const abandoned = [...this.#values].filter(([, { ref }]) => !this.#isPresent(ref));
    if (!abandoned.length || this.#signal.aborted) return;
    const busy = new Set([...this.#deleting.values(), ...[...this.#pending.values()].flat().map(({ subject }) => subject)]);
    for (const [subject] of abandoned) {
      if (busy.has(subject)) continue;
      this.#lastRef++;
      this.#deleting.set(this.#lastRef, subject);
      this.#write(JSON.stringify({ op: "publish", ref: this.#lastRef, subject, deleted: true, ephemeral: true }));
    }
  }

  /**
   * @param {number} ref
   * @param {Write} write
   * @param {PublishResult} result
   */
  #published(ref, { subject, ephemeral, retained, idempotency_key: key }, { duplicate }) {
    const value = this.#values.get(subject);
    if (duplicate && value && value.key !== key) return;
    if (ephemeral) this.#values.set(subject, { ref, key });
    else if (retained !== false) this.#values.delete(subject);
  }
}
