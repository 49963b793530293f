const mostFields = 16;
const deepest = 4;

/**
 * Finds the first few numbers in a payload, under names such as `engine.rpm`. A bare number is `value`.
 * @param {unknown} data
 */
export function numericFields(data) {
  /** @type {Map<string, number>} */
  const fields = new Map();

  /**
   * @param {unknown} value
   * @param {string[]} path
   */
  function visit(value, path) {
    if (typeof value === "number" && Number.isFinite(value)) fields.set(path.join(".") || "value", value);
    if (typeof value !== "object" || value === null || value instanceof Uint8Array || path.length === deepest) return;
    for (const [key, inner] of Object.entries(value)) {
      if (fields.size < mostFields) visit(inner, [...path, key]);
    }
  }

  visit(data, []);
  return fields;
}

/**
 * Returns a field of a message, also if it is not among its first few.
 * @param {{ data?: unknown, fields: Map<string, number> }} message
 * @param {string} name
 */
export function numberAt({ data, fields }, name) {
  if (fields.has(name) || fields.size < mostFields) return fields.get(name);
  const value = name.split(".").reduce((outer, key) => (typeof outer === "object" && outer ? Reflect.get(outer, key) : undefined), data);
  return typeof value === "number" && Number.isFinite(value) ? value : undefined;
}

/**
 * Returns the fields to offer for some messages. Those that are on offer keep their places, and the chosen one stays whatever comes.
 * @param {readonly { fields: Map<string, number> }[]} messages Newest first.
 * @param {string | undefined} chosen
 * @param {readonly string[]} offered
 */
export function fieldsToOffer(messages, chosen, offered) {
  /** @type {Set<string>} */
  const names = new Set();
  for (const { fields } of messages) {
    for (const name of fields.keys()) if (names.size < mostFields) names.add(name);
  }
  if (chosen) names.add(chosen);
  return [...new Set([...offered.filter((name) => names.has(name)), ...names])];
}
