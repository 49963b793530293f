import { assertOption } from "./options.js";

/**
 * A filter in the server's query language. It holds only what JSON can.
 * @typedef {{ readonly [pathOrOperator: string]: unknown }} Where
 */

/**
 * @typedef {object} Query
 * @property {Where} [where] Only the rows whose data matches.
 * @property {readonly string[]} [order_by] Dotted paths, `$time` or `$subject`, with "-" for descending. Ties go by subject.
 * @property {number} [limit] The most rows. With 0 there is only a total.
 * @property {number} [offset] How many rows to skip.
 */

/** @typedef {{ [Part in keyof Query]?: Query[Part] | null }} QueryChange A part that is null or undefined is removed. */

/** @type {(keyof Query)[]} */
export const QUERY_PARTS = ["where", "order_by", "limit", "offset"];

/** More than a server takes, and where a cycle ends. */
const MAX_DEPTH = 200;

/**
 * Returns the parts of a query that `options` names, as copies that nobody can change.
 * @param {QueryChange} options
 * @returns {QueryChange}
 */
export function copyQuery(options) {
  return Object.fromEntries(QUERY_PARTS.filter((part) => part in options).map((part) => [part, copyJSON(options[part] ?? null, part, 0)]));
}

/**
 * Returns the query with a change, or the same object if that changes nothing.
 * @param {Query} query
 * @param {QueryChange} change
 * @returns {Readonly<Query>}
 */
export function mergeQuery(query, change) {
  if (!changedPart(query, { ...query, ...change })) return query;
  return Object.freeze(Object.fromEntries(Object.entries({ ...query, ...change }).filter(([, value]) => value !== null)));
}

/**
 * Returns the first part in which two queries differ.
 * @param {QueryChange} a
 * @param {QueryChange} b
 */
export function changedPart(a, b) {
  return QUERY_PARTS.find((part) => JSON.stringify(a[part] ?? null) !== JSON.stringify(b[part] ?? null));
}

/** @param {object | null | undefined} queryOrWhere */
export function isEmpty(queryOrWhere) {
  return !Object.keys(queryOrWhere ?? {}).length;
}

/**
 * Throws for whatever JSON would change or drop, since a filter without it could match more.
 * @param {unknown} value
 * @param {string} path
 * @param {number} depth
 * @returns {unknown}
 */
function copyJSON(value, path, depth) {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return value;
  assertOption(depth < MAX_DEPTH, "the query is nested too deeply");
  const copy = (/** @type {unknown} */ item, /** @type {string | number} */ key) => copyJSON(item, `${path}.${key}`, depth + 1);
  if (Array.isArray(value)) return Object.freeze(Array.from(value, copy));
  assertOption(isPlainObject(value), `"${path}" must be a string, a finite number, a boolean, null, a list or a plain object`);
  return Object.freeze(Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item, key)])));
}

/**
 * An object of another frame or realm counts too. One with a symbol for a key does not.
 * @param {unknown} value
 * @returns {value is object}
 */
function isPlainObject(value) {
  if (typeof value !== "object") return false;
  const prototype = Object.getPrototypeOf(value);
  return !(prototype && Object.getPrototypeOf(prototype)) && !Object.getOwnPropertySymbols({ ...value }).length;
}
