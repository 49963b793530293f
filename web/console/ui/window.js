/** @import { View } from "../sdk.js" */
/** @import { Table } from "./table.js" */

/** Rows on each side of those that a table needs, so that it has them before they scroll into sight. */
const ahead = 50;
const leastAhead = 30;

/** The window of a view that a table has yet to scroll. */
export const firstWindow = { offset: 0, limit: 40 + ahead };

/** Keeps a view's window around the rows that a table of its subjects has in sight. */
export class ScrollWindow {
  #view;
  /** What the view was last asked for. Its own query follows only with the answer. */
  #asked = firstWindow;

  /** @param {View} view */
  constructor(view) {
    this.#view = view;
  }

  /**
   * @param {number} first
   * @param {number} count
   */
  cover(first, count) {
    const { offset, limit } = this.#asked;
    if (offset <= Math.max(0, first - leastAhead) && first + count + leastAhead <= offset + limit) return;
    const from = Math.max(0, first - ahead);
    this.#asked = { offset: from, limit: first + count + ahead - from };
    this.#view.update(this.#asked);
  }

  /**
   * Asks for the start of another result.
   * @param {Parameters<View["update"]>[0]} change
   */
  restart(change) {
    this.#asked = firstWindow;
    this.#view.update({ ...change, ...firstWindow });
  }

  /**
   * @param {Table<string>} table
   * @param {string} [selected]
   */
  showIn(table, selected) {
    const { rows, total, query } = this.#view;
    table.show(rows.map(({ subject }) => subject), selected, { offset: query.offset ?? 0, total });
  }
}
