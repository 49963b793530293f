/** @import { Report } from "./error.js" */
import { callSafely } from "./error.js";

/** @template T */
export class Listeners {
  /** @type {Set<(value: T) => void>} */
  #entries = new Set();
  #report;

  /** @param {Report} report */
  constructor(report) {
    this.#report = report;
  }

  /**
   * @param {(value: T) => void} listener
   * @returns {() => void} Removes it.
   */
  add(listener) {
    const entry = (/** @type {T} */ value) => listener(value); // its own, so that one listener can be added twice
    this.#entries.add(entry);
    return () => void this.#entries.delete(entry);
  }

  /** @param {() => T} current Asked for each listener, since one before it may have changed the value. */
  notify(current) {
    for (const entry of [...this.#entries]) {
      if (this.#entries.has(entry)) callSafely(entry, current(), this.#report);
    }
  }
}
