/**
 * Returns a `page` for a list by name, such that it begins with the first name that has a prefix.
 * A list begins after its page, so the prefix itself would leave out the name that equals it.
 * @param {string} prefix
 */
export function pageBefore(prefix) {
  const points = Array.from(prefix, (char) => char.codePointAt(0) ?? 0);
  const last = points.pop();
  if (!last) return "";
  const highest = 0x10ffff;
  return String.fromCodePoint(...points, last === 0xe000 ? 0xd7ff : last - 1, highest); // the surrogates between those are not text
}
