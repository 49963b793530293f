import { TidegateError } from "./error.js";

const MAX_BYTES = 512;
const MAX_SEGMENTS = 32;

const encoder = new TextEncoder();

/** @param {string} text */
export function toBytes(text) {
  return encoder.encode(text);
}

/** @param {string} text */
export function byteLength(text) {
  return toBytes(text).length;
}

/**
 * Orders as the server does, by UTF-8 bytes. `<` goes by UTF-16 units, which put an emoji before U+E000.
 * @param {string} a
 * @param {string} b
 */
export function compareSubjects(a, b) {
  let i = 0;
  while (i < a.length && a[i] === b[i]) i++;
  return (a.codePointAt(i) ?? 0) - (b.codePointAt(i) ?? 0);
}

/**
 * Returns the subject with its leading slash, or throws `bad_subject`.
 * @param {string} text
 */
export function parseSubject(text) {
  return parse("subject", text, (name) => name.includes("*") && "it contains *, which only a pattern may");
}

/**
 * Returns the pattern with its leading slash, or throws `bad_subject`.
 * @param {string} text
 */
export function parsePattern(text) {
  return parse("pattern", text, (name) => {
    if (/[^/*]\*|\*[^/*]|\*{3}/.test(name)) return "a wildcard must be a whole segment";
    return name.includes("**/") && "** may only be the last segment";
  });
}

/**
 * Returns one pattern or several as a sorted list.
 * @param {string | readonly string[]} patterns
 */
export function parsePatterns(patterns) {
  return [patterns].flat().map(parsePattern).sort();
}

/**
 * Reports whether a pattern selects a subject.
 * @param {string} pattern
 * @param {string} subject
 */
export function matches(pattern, subject) {
  const wanted = parsePattern(pattern).split("/");
  const given = parseSubject(subject).split("/");
  if (wanted[1][0] === "*" && given[1][0] === "$") return false;
  const fits = wanted.at(-1) === "**" ? given.length >= wanted.length : given.length === wanted.length;
  return fits && wanted.every((segment, i) => segment[0] === "*" || segment === given[i]);
}

/**
 * @param {string} kind
 * @param {string} text
 * @param {(name: string) => string | false} wildcardFault
 */
function parse(kind, text, wildcardFault) {
  if (typeof text !== "string") throw new TidegateError("bad_subject", `a ${kind} must be a string`);
  const name = text[0] === "/" ? text : `/${text}`;
  const reason = fault(name) || wildcardFault(name);
  if (reason) throw new TidegateError("bad_subject", `${kind} ${JSON.stringify(text.slice(0, 80))} is invalid: ${reason}`);
  return name;
}

/** @param {string} name */
function fault(name) {
  const bytes = byteLength(name);
  const segments = name.split("/").slice(1);
  const dots = segments.find((segment) => segment === "." || segment === "..");
  if (name === "/") return "it is empty";
  if (bytes > MAX_BYTES) return `it has ${bytes} bytes; the limit is ${MAX_BYTES}`;
  if (segments.length > MAX_SEGMENTS) return `it has ${segments.length} segments; the limit is ${MAX_SEGMENTS}`;
  if (/\p{Cc}/u.test(name)) return "it has a control character";
  if (name.endsWith("/")) return "it has a trailing slash";
  if (segments.includes("")) return "it has an empty segment";
  return dots && `it has the segment "${dots}"`;
}
