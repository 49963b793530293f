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
