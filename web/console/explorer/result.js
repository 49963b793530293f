import { firstWindow, ScrollWindow } from "../ui/window.js";
import { SortedNames } from "./names.js";

/** @import { Tidegate } from "../sdk.js" */
/** @import { Table } from "../ui/table.js" */

/** @typedef {{ where?: Record<string, unknown>, order_by?: string[] }} Query */

/** Up to this many subjects are loaded whole, to put `/a/9` before `/a/10`. The server sorts names by their bytes. */
const mostWhole = 10_000;

/** Nobody reads faster, and each result of a long list is work at both ends. */
const conflateMs = 100;

/** The subjects that a query gives, for a table: all of them if they are few and have no order, and otherwise those near the screen. */
export class Result {
  /** @type {SortedNames | undefined} Unset once it has turned to a window, which is for good. */
  #names;
  #window;

  /**
   * @param {Tidegate} client
   * @param {string} pattern
   * @param {Query} query
   * @param {() => void} onChange
   * @throws If the pattern is malformed.
   */
  constructor(client, pattern, query, onChange) {
    this.view = client.view(pattern, { ...query, ...firstWindow, conflate_ms: conflateMs });
    this.#window = new ScrollWindow(this.view);
    this.#names = query.order_by ? undefined : new SortedNames();
    this.view.watch((changed) => {
      this.#note(changed);
      onChange();
    });
  }

  /** Whether there are rows to show. The first of a list that is to be whole are not, since they are about to move. */
  get ready() {
    return this.#names ? this.#names.list.length > 0 && this.#isWhole() : this.view.total > 0;
  }

  /**
   * @param {number} first
   * @param {number} count
   */
  cover(first, count) {
    if (!this.#names) this.#window.cover(first, count);
  }

  /**
   * @param {Table<string>} table
   * @param {string | undefined} selected
   */
  showIn(table, selected) {
    if (this.#names) table.show(this.#names.list, selected);
    else this.#window.showIn(table, selected);
  }

  #isWhole() {
    return this.view.query.limit === mostWhole || this.view.total <= firstWindow.limit;
  }

  /** @param {ReadonlySet<string>} changed */
  #note(changed) {
    if (!this.#names) return;
    if (this.view.total > mostWhole) {
      this.#names = undefined;
      this.#window.restart({});
      return;
    }
    this.#names.update(changed, this.view.messages);
    // Also if the first window has room, so that a list that grows need not wait.
    if (this.view.total > 0 && this.view.query.limit !== mostWhole && !this.view.error) this.view.update({ limit: mostWhole });
  }
}
