import { failed } from "./error.js";
import { assertOption, checkOptions } from "./options.js";
import { parseSubject } from "./subject.js";

/**
 * @typedef {object} MessageOptions
 * @property {"guaranteed" | "standard"} [qos] Say "standard" for a publish that must not wait or be retried.
 * @property {boolean} [retained] Whether the message replaces the snapshot.
 * @property {boolean} [deleted] Deletes the snapshot. There is then no data.
 * @property {string} [idempotency_key] Your own key, for repeats that the SDK cannot see.
 * @property {number} [idempotency_ttl_ms] How long the server keeps your key.
 * @property {string} [reply_to] A subject in your inbox.
 * @property {number | string | Date} [expires_at] From then on it is not delivered. A number is milliseconds since 1970.
 * @property {number | string | Date} [deliver_at] Until then no consumer gets it. Subscribers do at once.
 * @property {number} [delay_ms] The same, counted from when the server takes the message.
 * @property {readonly string[]} [supersedes] Cancels the earlier messages of these patterns, at every consumer.
 * @property {Readonly<Record<string, string>>} [headers] Delivered unchanged. At most 64, and 8 KiB in all.
 * @property {boolean} [append] The data is a string, to be added to the subject's text.
 * @property {number} [if_seq] Takes effect only if this is the seq of the subject's value, or 0 and it has none.
 * @property {boolean} [ephemeral] The value is deleted when the connection ends, and set again on the next.
 * @property {boolean} [raw] The data is JSON text, to be sent as it is.
 */

/**
 * @typedef {object} WaitOptions
 * @property {number} [timeoutMs] How long to wait for the answer, offline or not. Default 60,000.
 * @property {AbortSignal} [signal] Stops the wait. What has been sent may still take effect.
 */

/**
 * @typedef {MessageOptions & WaitOptions} PublishOptions
 * @typedef {{ subject: string } & ({ data: unknown } | { data?: null, deleted: true }) & MessageOptions} Draft One message of a batch.
 */

const NUMBER_OPTIONS = /** @type {const} */ (["expires_at", "deliver_at", "delay_ms", "if_seq"]);

export const MESSAGE_OPTIONS = ["qos", "retained", "deleted", "idempotency_key", "idempotency_ttl_ms", "reply_to", ...NUMBER_OPTIONS, "supersedes", "headers", "append", "ephemeral", "raw"];

export const DEFAULT_TIMEOUT_MS = 60_000;

/** How long a key outlives the last retry, which may still be on its way. */
const KEY_MARGIN_MS = 60_000;

/**
 * Messages that take effect together, ready for a frame.
 * @typedef {object} Batch
 * @property {string[]} texts One for each message. They are not JSON before {@link capKeyTTLs}.
 * @property {string[]} growing The subjects that it appends to.
 * @property {boolean} ephemeral It has an ephemeral value.
 * @property {boolean} guaranteed It has idempotency keys, and may be sent again.
 * @property {number} ttl The shortest life that the application asked for its own keys.
 */

/**
 * Checks and encodes the drafts, so that later changes to their data have no effect.
 * @param {readonly Draft[]} drafts
 * @param {number} [timeoutMs] How long they may be retried.
 * @returns {Batch}
 */
export function encodeBatch(drafts, timeoutMs = DEFAULT_TIMEOUT_MS) {
  const guaranteed = drafts.some((draft) => draft.qos !== "standard");
  return {
    texts: drafts.map((draft) => encodeDraft(draft, guaranteed && timeoutMs + KEY_MARGIN_MS)),
    growing: drafts.filter((draft) => draft.append).map((draft) => parseSubject(draft.subject)),
    ephemeral: drafts.some((draft) => draft.ephemeral),
    guaranteed,
    ttl: drafts.reduce((least, draft) => Math.min(least, draft.idempotency_ttl_ms ?? Infinity), Infinity),
  };
}

/**
 * Returns the text of messages for a server that keeps keys for at most `maxTTL`, and would refuse a longer
 * life. The life of each key that the SDK made is marked by a NUL, which JSON text never has.
 * @param {string} text
 * @param {number} maxTTL
 */
export function capKeyTTLs(text, maxTTL) {
  return text.replace(/\0([^,]+)/g, (_, ttl) => JSON.stringify(Math.min(ttl, maxTTL)));
}

/**
 * Returns a message as JSON text.
 * @param {Draft} draft
 * @param {number | false} [keyTTL] If given, a draft without an idempotency key gets one that lives this long.
 */
export function encodeDraft(draft, keyTTL) {
  checkOptions(draft, ["subject", "data", ...MESSAGE_OPTIONS]);
  const { data, raw, ...fields } = draft;
  fields.subject = parseSubject(fields.subject);
  // NaN and an invalid Date would go as null, which the server takes for no time or condition at all.
  for (const name of NUMBER_OPTIONS) assertOption(JSON.stringify(fields[name]) !== "null", `"${name}" must be a time or a number`);
  // A Map or the Headers of fetch would go as an empty object.
  assertOption(!Object(fields.headers)[Symbol.iterator], '"headers" must be a plain object');
  assertOption(!fields.deleted || (data ?? null) === null, "a deletion has no data");
  let life = "";
  if (keyTTL && !fields.idempotency_key) {
    assertOption(!fields.idempotency_ttl_ms, '"idempotency_ttl_ms" needs an "idempotency_key"');
    fields.idempotency_key = randomName();
    delete fields.idempotency_ttl_ms;
    life = `"idempotency_ttl_ms":\0${Math.ceil(keyTTL)},`;
  }
  try {
    return `{${life}${JSON.stringify(fields).slice(1, -1)}${fields.deleted ? "" : `,${encodeData(data, raw)}`}}`;
  } catch (cause) {
    throw failed("bad_request", "encoding the data", cause);
  }
}

/**
 * @param {unknown} data
 * @param {boolean | undefined} raw
 */
function encodeData(data, raw) {
  if (data instanceof ArrayBuffer) data = new Uint8Array(data);
  if (ArrayBuffer.isView(data)) {
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    return `"data_base64":"${btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""))}"`;
  }
  const text = raw ? data : JSON.stringify(data);
  assertOption(typeof text === "string", "the data must be JSON or bytes, or a string with raw");
  if (raw) JSON.parse(text); // anything but one value would become part of the frame
  return `"data":${text}`;
}

/** Returns 128 random bits as text. Pages served over plain HTTP have no `crypto.randomUUID`. */
export function randomName() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("-");
}
