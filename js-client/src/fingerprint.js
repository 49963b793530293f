// How a view tells the server what it holds, in a few bytes.

/** @import { Value } from "./message.js" */
import { toBytes } from "./subject.js";

/** @typedef {readonly [high: number, low: number]} Fingerprint 64 bits, in unsigned halves. */

/** @type {WeakMap<Value, Fingerprint>} */
const known = new WeakMap();

/** @param {Value} row */
export function fingerprint(row) {
  const print = known.get(row) ?? fnv1a(`${row.time},${row.expires_at ?? 0},${row.seq ?? row.raw},${row.subject}`);
  known.set(row, print);
  return print;
}

/**
 * Returns the XOR of the rows' fingerprints.
 * @param {Value[]} rows
 */
export function digest(rows) {
  return toHex(rows.map(fingerprint).reduce((sum, [high, low]) => [sum[0] ^ high, sum[1] ^ low], [0, 0]));
}

/**
 * @param {Value} row
 * @param {number} buckets
 */
export function bucketOf(row, buckets) {
  return fingerprint(row)[0] % buckets;
}

/**
 * Returns the buckets in which the rows differ from the server's.
 * @param {Value[]} rows
 * @param {string} sums The server's: eight hex digits for each bucket.
 */
export function differingBuckets(rows, sums) {
  const rest = Array.from(sums.match(/.{8}/g) ?? [], (sum) => parseInt(sum, 16));
  for (const row of rows) rest[bucketOf(row, rest.length)] ^= fingerprint(row)[1];
  return [...rest.keys()].filter((bucket) => rest[bucket]);
}

/** @param {Fingerprint} print */
export function toHex(print) {
  return print.map((half) => (half >>> 0).toString(16).padStart(8, "0")).join("");
}

/**
 * The prime is 2^40 + 0x1b3. BigInt would be many times slower.
 * @param {string} text
 * @returns {Fingerprint}
 */
function fnv1a(text) {
  let high = 0xcbf29ce4;
  let low = 0x84222325;
  for (const byte of toBytes(text)) {
    low = (low ^ byte) >>> 0;
    const product = low * 0x1b3;
    high = (Math.imul(high, 0x1b3) + (low << 8) + Math.floor(product / 2 ** 32)) >>> 0;
    low = product >>> 0;
  }
  return [high, low];
}
