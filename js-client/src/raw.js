/** How deep the fields of a message lie in a listing: in an object, in a list, in an object. */
const FIELD_DEPTH = 3;

/**
 * Returns the exact text of each message's data in a listing of the HTTP API, or nothing for one without `data`.
 * @param {string} text Valid JSON as the server writes it: with no spaces, the data last, and no other list of objects.
 */
export function rawData(text) {
  /** @type {(string | undefined)[]} */
  const found = [];
  let depth = 0;
  let start = 0;
  for (let i = 0; i < text.length; i++) {
    const char = text[i];
    if (char === '"') {
      if (depth === FIELD_DEPTH && text.startsWith('"data":', i)) start = i + '"data":'.length;
      for (i++; text[i] !== '"'; i++) if (text[i] === "\\") i++;
    } else if (char === "{" || char === "[") {
      depth++;
    } else if ((char === "}" || char === "]") && depth-- === FIELD_DEPTH) {
      // A slice keeps alive the string that it was cut from, here the whole page. This copies it.
      found.push(start ? ` ${text.slice(start, i)}`.slice(1) : undefined);
      start = 0;
    }
  }
  return found;
}
