/** @typedef {"snapshot" | "historical" | "recovered" | "update" | "consumed"} MessageType */

/**
 * @typedef {object} Envelope
 * @property {string} subject
 * @property {"guaranteed" | "standard"} qos
 * @property {number} [seq] Guaranteed messages only.
 * @property {number} time Milliseconds since 1970.
 * @property {false} [retained] Present if the message did not replace the snapshot.
 * @property {number} [expires_at] When it expires, by the server's clock.
 * @property {string} [reply_to] Where the publisher awaits an answer.
 * @property {string} [from] The user who published it, under a rule with `sender`. The server sets it.
 * @property {Record<string, string>} [headers]
 * @property {true} [append] The data is a piece, which was added to the subject's text.
 */

/**
 * A message as the HTTP API returns it.
 * @typedef {Envelope & { data?: unknown, data_base64?: string, deleted?: boolean, raw?: string }} WireMessage
 */

/**
 * A message with data. `raw` is the data as it was published: JSON text, or base64 for bytes.
 * @template [T=unknown]
 * @typedef {Envelope & { type: MessageType, data: T, raw: string, deleted?: undefined }} Value
 */

/**
 * Says that a subject no longer has a snapshot.
 * @typedef {Envelope & { type: MessageType, data?: undefined, raw?: undefined, deleted: true }} Deletion
 */

/**
 * @template [T=unknown]
 * @typedef {Value<T> | Deletion} Message
 */

const DATA_FIELD = ',"data":';

/**
 * @param {WireMessage & { type?: MessageType, op?: string, id?: number, cursor?: string }} fields
 * @param {string} [text] The frame that they were parsed from. The server puts the data last in it, and escapes a header of that name.
 * @returns {Message}
 */
export function toMessage({ op: _op, id: _id, cursor: _cursor, data_base64: base64, ...message }, text) {
  message.type ??= "snapshot";
  if (base64 !== undefined) {
    message.data = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
    message.raw = base64;
  } else if (!message.deleted) {
    message.raw ??= text ? text.slice(text.indexOf(DATA_FIELD) + DATA_FIELD.length, -1) : JSON.stringify(message.data);
  }
  return /** @type {Message} */ (message);
}

/**
 * No field decides alone: a standard message has no seq, two can share a millisecond, and
 * seqs start again on a new store.
 * @param {Message} a
 * @param {Message} b
 */
export function isSame(a, b) {
  return a.seq === b.seq && a.time === b.time && a.expires_at === b.expires_at && a.raw === b.raw && a.append === b.append;
}
