/** @import { MessageOptions } from "./draft.js" */
/** @import { Link } from "./link.js" */

/** @typedef {MessageOptions & { subject: string }} Fields Those of a message but its data. */

const MAX_SEQS = 16;
const KEY_TTL_MS = 120_000;

/**
 * Returns the fields of an encoded message, and the text that follows them, which has the data.
 * @param {string} text
 * @returns {{ fields: Fields, rest: string }}
 */
export function splitMessage(text) {
  // A NUL marks the life of a key that the SDK made.
  const json = text.replace("\0", "");
  const { data: _data, data_base64: _base64, ...fields } = JSON.parse(json);
  return { fields, rest: json.slice(JSON.stringify(fields).length - 1) };
}

/** The latest ephemeral value that this client gave a subject. */
export class EphemeralValue {
  /** @type {Link | undefined} The connection that holds it at the server, if that is known. */
  link;
  /** @type {number | undefined} Its seq at the server, as far as is known: 0 if it has gone there. */
  seq;
  /** @type {(number | undefined)[]} The seq that the application was told, and the latest that it may have seen since. */
  #seqs;
  /** A publish that sets it again awaits its answer. */
  restoring = false;
  /** @type {string | undefined} Serves until an attempt is answered, so that one which a stalled node applies late changes nothing. */
  key;

  #fields;
  #rest;

  /**
   * @param {ReturnType<typeof splitMessage>} message
   * @param {number | undefined} seq What the application was told.
   */
  constructor({ fields, rest }, seq) {
    // The first key would make it a duplicate, and `supersedes` would cancel messages that came after the value.
    const { idempotency_key: _key, idempotency_ttl_ms: _ttl, supersedes: _supersedes, if_seq, ...kept } = fields;
    this.#fields = kept;
    this.#rest = rest;
    this.seq = seq;
    this.#seqs = [seq];
    this.subject = fields.subject;
    /** It was set only if unchanged, as a lock is, and so never replaces another's value. */
    this.conditional = if_seq !== undefined;
    this.expiresAt = new Date(fields.expires_at ?? NaN).getTime() || Infinity;
    this.size = JSON.stringify(kept).length + rest.length;
  }

  /** @param {number | undefined} seq That of the publish that has set it again. */
  moveTo(seq) {
    this.seq = seq;
    this.#seqs.push(seq);
    if (this.#seqs.length > MAX_SEQS) this.#seqs.splice(1, 1);
  }

  /**
   * A value has a new seq each time that it is set again, which the application is not told. So a message
   * that depends on an earlier one, such as the release of a lock, is made to depend on the present one.
   * @param {string} text
   */
  renumber(text) {
    if (!this.seq || this.#seqs.length === 1) return text;
    const { subject, if_seq } = splitMessage(text).fields;
    // The fields come before the data, and no header is a number.
    return subject === this.subject && if_seq && this.#seqs.includes(if_seq) ? text.replace(/"if_seq":\d+/, `"if_seq":${this.seq}`) : text;
  }

  /** Returns the message that sets it again, as the outbox takes it. */
  encode() {
    const fields = { idempotency_key: this.key, ...this.#fields, if_seq: this.conditional ? (this.seq ?? 0) : undefined };
    return `{"idempotency_ttl_ms":\0${KEY_TTL_MS},${JSON.stringify(fields).slice(1, -1)}${this.#rest}`;
  }
}
