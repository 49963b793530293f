// Loaded by the first subscription with a cursorStore. It imports nothing, so that a bundler splits off only this.

/** @import { Connection } from "./connection.js" */
/** @import { failed } from "./error.js" */
/** @import { Where } from "./query.js" */
/** @import { SubscribeOptions } from "./subscription.js" */

/**
 * Web Storage, or anything with these two of its methods. They may return promises.
 * @typedef {object} CursorStore
 * @property {(key: string) => string | null | undefined | PromiseLike<string | null | undefined>} getItem
 * @property {(key: string, cursor: string) => unknown} setItem
 */

/** @type {Set<string>} The names that this page or process holds. */
const held = new Set();

/**
 * The place of one subscription in a cursor store.
 *
 * Subscriptions that are alike and are open together, in any tab, each hold a numbered
 * slot of their own, and a new one takes over the first that is free. A tab also keeps a copy
 * in its session storage, since another may have had its slot while it was away.
 */
export class StoredCursor {
  #options;
  #connection;
  #wrap;
  /** @type {string[]} One for each server, so that the list of them can change. */
  #keys = [];
  #tabKey = "";
  #closed = new AbortController();
  /** @type {string | undefined} */
  #unsaved;
  #saving = false;
  #failing = false;

  /**
   * @param {SubscribeOptions} options They have a `cursorStore`.
   * @param {Connection} connection
   * @param {typeof failed} wrap
   */
  constructor(options, connection, wrap) {
    this.#options = options;
    this.#connection = connection;
    this.#wrap = wrap;
  }

  /**
   * Takes a slot, until `close`, and returns its cursor, or else the one in the options.
   * @param {string} user
   * @param {{ subjects: string[], where?: Where }} selection
   */
  async load(user, { subjects, where = {} }) {
    const servers = this.#connection.servers.urls();
    const { cursor, snapshot = "all", cursorKey = "" } = this.#options;
    // A cursor has passed over what its filter left out, so another filter cannot use it.
    const filter = Object.entries(where).sort();
    const name = (/** @type {unknown} */ server, /** @type {number} */ slot) =>
      `tidegate:${JSON.stringify([server, user, subjects, snapshot, cursorKey, slot, ...filter])}`;
    const keys = (/** @type {number} */ slot) => servers.map((server) => name(server, slot));
    const all = [...servers].sort();
    const { signal } = this.#closed;

    let slot = 0;
    while (!holdInPage(name(all, slot), signal)) slot++;
    this.#tabKey = name(all, slot);
    while (!(await holdInBrowser(name(all, slot), signal))) slot++;
    this.#keys = keys(slot);

    // Version 0.1 had only cursorKey to tell servers, users and tabs apart.
    const stored = await this.#read(cursorKey && !slot && !filter.length ? [...this.#keys, `tidegate:${cursorKey}:${JSON.stringify(subjects)}`] : this.#keys);
    const own = inTab((storage) => storage.getItem(this.#tabKey));
    // An application that has emptied its store means to start afresh.
    return own && (stored || (await this.#read(keys(0)))) ? own : (stored ?? cursor);
  }

  /** @param {string[]} keys */
  async #read(keys) {
    for (const key of keys) {
      const cursor = await this.#options.cursorStore?.getItem(key);
      if (cursor) return cursor;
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
        await Promise.all(this.#keys.map((key) => this.#options.cursorStore?.setItem(key, next)));
        inTab((storage) => storage.setItem(this.#tabKey, next));
        this.#failing = false;
      } catch (cause) {
        if (!this.#failing) this.#connection.report(this.#wrap("cursor_store_failed", "saving the cursor", cause));
        this.#failing = true;
      }
    }
    this.#saving = false;
  }

  close() {
    this.#closed.abort();
  }
}

/**
 * Holds a name until `signal` aborts, and reports whether it was free.
 * @param {string} name
 * @param {AbortSignal} signal
 */
function holdInPage(name, signal) {
  if (held.has(name)) return false;
  held.add(name);
  signal.addEventListener("abort", () => held.delete(name));
  return true;
}

/**
 * Like `holdInPage`, among all tabs and workers of an origin. Every name counts as free where
 * there are no Web Locks, as on a page that is not served securely.
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<boolean>}
 */
function holdInBrowser(name, signal) {
  const locks = globalThis.origin && globalThis.navigator?.locks;
  if (!locks) return Promise.resolve(true);
  return new Promise((resolve) => {
    const hold = (/** @type {unknown} */ lock) => {
      resolve(!!lock);
      if (lock && !signal.aborted) return new Promise((release) => signal.addEventListener("abort", release));
    };
    locks.request(name, { ifAvailable: true }, hold).catch(() => resolve(true));
  });
}

/**
 * @template T
 * @param {(storage: Storage) => T} use Is called if this is a tab that may use its session storage.
 */
function inTab(use) {
  try {
    return globalThis.document && use(sessionStorage);
  } catch {
    // The slot alone must do.
  }
}
