/** @import { Report } from "./error.js" */
import { failed } from "./error.js";

/**
 * Web Storage, or anything with these two of its methods. They may return promises.
 * @typedef {object} CursorStore
 * @property {(key: string) => string | null | undefined | PromiseLike<string | null | undefined>} getItem
 * @property {(key: string, cursor: string) => unknown} setItem
 */

/** The place of one subscription in a cursor store. */
export class StoredCursor {
  #store;
  #key;
  #report;
  /** @type {string | undefined} */
  #unsaved;
  #saving = false;
  #failing = false;

  /**
   * @param {CursorStore} store
   * @param {string} key
   * @param {Report} report
   */
  constructor(store, key, report) {
    this.#store = store;
    this.#key = key;
    this.#report = report;
  }

  async load() {
    try {
      return await this.#store.getItem(this.#key);
    } catch (cause) {
      throw failed("cursor_store_failed", "reading the cursor", cause);
    }
  }

  /**
   * Writes one cursor at a time, so that a slow store ends on the latest. A run of
   * failures is reported once.
   * @param {string} cursor
   */
  async save(cursor) {
    this.#unsaved = cursor;
    if (this.#saving) return;
    this.#saving = true;
    while (this.#unsaved) {
      const next = this.#unsaved;
      this.#unsaved = undefined;
      try {
        await this.#store.setItem(this.#key, next);
        this.#failing = false;
      } catch (cause) {
        if (!this.#failing) this.#report(failed("cursor_store_failed", "saving the cursor", cause));
        this.#failing = true;
      }
    }
    this.#saving = false;
  }
}
