/**
 * Yields the exact text of each listed message's data, which parsing would round. It is the last field of its message.
 * @param {string} json An answer of the HTTP API.
 * @param {number} messageDepth How many brackets are open inside a message.
 * @returns {Generator<string, undefined>}
 */
export function* dataTexts(json, messageDepth) {
  let depth = 0;
  let start = 0;
  for (const { 0: token, index } of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*":?|[{}[\]]/g)) {
    if (token === "{" || token === "[") depth++;
    else if (token === "}" || token === "]") depth--;
    else if (token === '"data":' && depth === messageDepth) start = index + token.length;
    if (start && depth < messageDepth) {
      yield json.slice(start, index);
      start = 0;
    }
  }
}
