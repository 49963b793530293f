import { ask } from "../admin/ask.js";
import { dataTexts } from "../ui/json.js";
import { numericFields } from "./fields.js";

/** @import { Answer } from "../admin/ask.js" */
/** @import { Message, WireMessage } from "../sdk.js" */

/** @typedef {Message & { fields: Map<string, number> }} Row */
/** @typedef {{ messages: WireMessage[], cursor: string, more: boolean, next_before?: number, total?: number, total_capped?: boolean }} Listing */
/** @typedef {{ count: number, capped: boolean }} Count If it is capped, the server stopped counting there. */

/**
 * @param {Message} message
 * @returns {Row}
 */
export const toRow = (message) => ({ ...message, fields: numericFields(message.data) });

/** The stored messages of one subject that pass a filter. Its methods reject with an error to show. */
export class History {
  #path;
  #where;

  /**
   * @param {string} subject
   * @param {object | undefined} where
   */
  constructor(subject, where) {
    this.#path = `v1/history/${encodeURIComponent(subject)}`;
    this.#where = where && { where: JSON.stringify(where) };
  }

  /**
   * Returns the last `size` messages before a seq, newest first.
   * @param {number} before
   * @param {number} size
   * @param {AbortSignal} signal
   */
  async page(before, size, signal) {
    /** @type {Row[]} */
    const rows = [];
    /** @type {number | undefined} An answer holds only so many bytes, and a search goes only so far. */
    let next = before;
    while (next && rows.length < size) {
      const { body, text } = await this.#get({ before: next, limit: size - rows.length }, signal);
      const texts = dataTexts(text, 3);
      rows.push(...body.messages.map((message) => toRow(restore(message, texts))).reverse());
      next = body.next_before;
    }
    return rows;
  }

  /**
   * Returns the `before` of the page that follows a seq, or nothing if that is the newest page.
   * @param {number} after
   * @param {number} size
   * @param {AbortSignal} signal
   */
  async endOfPage(after, size, signal) {
    let { body } = await this.#get({ after, limit: size }, signal);
    // The search for a filter's matches goes only so far in one answer.
    while (body.more && body.messages.length === 0) ({ body } = await this.#get({ cursor: body.cursor, limit: size }, signal));
    return body.more ? (body.messages.at(-1)?.seq ?? after) + 1 : undefined;
  }

  /**
   * @param {{ after?: number, before?: number }} range Of seqs.
   * @param {AbortSignal} signal
   * @returns {Promise<Count>}
   */
  async count(range, signal) {
    const { body } = await this.#get({ ...range, limit: 1, count: "true" }, signal);
    return { count: body.total ?? 0, capped: !!body.total_capped };
  }

  /**
   * @param {Record<string, string | number>} options
   * @param {AbortSignal} signal
   */
  async #get(options, signal) {
    const query = new URLSearchParams(Object.entries({ ...this.#where, ...options }).map(([name, value]) => [name, String(value)]));
    /** @type {Answer<Listing>} */
    const answer = await ask(`${this.#path}?${query}`, { expects: "messages", signal, patienceMs: 30_000 });
    signal.throwIfAborted();
    if (answer.kind !== "answered") throw new Error(answer.kind === "offline" ? "the server gave no answer" : answer.message);
    return answer;
  }
}

/**
 * Makes a listed message what a subscriber would get.
 * @param {WireMessage} listed
 * @param {Iterator<string, undefined>} texts The next is its data, if it has any.
 */
function restore({ data_base64: base64, ...message }, texts) {
  const bytes = base64 === undefined ? undefined : { raw: base64, data: Uint8Array.from(atob(base64), (char) => char.charCodeAt(0)) };
  return /** @type {Message} */ ({ ...message, type: "historical", raw: "data" in message ? texts.next().value : undefined, ...bytes });
}
