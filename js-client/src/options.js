import { TidegateError } from "./error.js";

/** The longest delay that a timer can hold. */
const MAX_OPTION = 2 ** 31 - 1;

/**
 * Throws unless every option is known, and every duration, size and weight is in range.
 * The server judges the values of the protocol's own options.
 * @param {object} options
 * @param {string[]} known
 */
export function checkOptions(options, known) {
  assertOption(typeof options === "object" && options, "the options must be an object");
  for (const [name, value] of Object.entries(options)) {
    assertOption(known.includes(name), `unknown option "${name}"; use ${known.join(", ")}`);
    if (value !== undefined && /Ms$|Bytes$|^weight$/.test(name)) {
      assertOption(typeof value === "number" && value > 0 && value <= MAX_OPTION, `"${name}" must be a number above 0, up to ${MAX_OPTION}`);
    }
  }
}

/**
 * @param {unknown} condition
 * @param {string} message
 * @returns {asserts condition}
 */
export function assertOption(condition, message) {
  if (!condition) throw new TidegateError("bad_option", message);
}
