import { h, setAttribute, setText } from "../ui/dom.js";

/**
 * @typedef {object} Cell
 * @property {string} text
 * @property {string} [note] A second, smaller line.
 * @property {number} [used] The part of a limit that is taken, from 0 to 1. It draws a bar.
 * @property {string} [tone]
 */

/**
 * @template Item
 * @typedef {{ title: string, cell: (item: Item) => Cell }} Column
 */

/** From this part of a limit, a bar is a warning. */
const nearlyFull = 0.9;

/**
 * Rows of figures, each under the name in its first column. It is changed in place, so that text can be selected while it is live.
 * @template Item
 */
export class UsageTable {
  #columns;
  #body = h("tbody");
  /** @type {ReturnType<typeof newCell>[][]} */
  #rows = [];

  /**
   * @param {string} label
   * @param {Column<Item>[]} columns
   */
  constructor(label, columns) {
    this.#columns = columns;
    const titles = columns.map(({ title }) => h("th", { scope: "col" }, title));
    this.element = h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, ...titles)), this.#body);
  }

  /** @param {Item[]} items */
  show(items) {
    this.element.hidden = !items.length;
    for (const [first] of this.#rows.splice(items.length)) first.element.parentElement?.remove();
    items.forEach((item, i) => {
      const cells = (this.#rows[i] ??= this.#addRow());
      this.#columns.forEach((column, j) => cells[j].show(column.cell(item)));
    });
  }

  #addRow() {
    const cells = this.#columns.map(({ title }, i) => newCell(i ? h("td", { "data-label": title }) : h("th", { scope: "row" })));
    this.#body.append(h("tr", {}, ...cells.map(({ element }) => element)));
    return cells;
  }
}

/** @param {HTMLElement} element */
function newCell(element) {
  const value = h("bdi"); // a name must not change the direction of what is around it
  const small = h("small", { class: "muted" });
  const gauge = h("span", { class: "gauge" });
  element.append(value, small, gauge);

  /** @param {Cell} cell */
  function show({ text, note = "", used, tone }) {
    setText(value, text);
    setAttribute(value, "data-tone", tone);
    setText(small, note);
    gauge.hidden = used === undefined;
    if (used === undefined) return;
    gauge.style.setProperty("--used", `${100 * Math.min(used, 1)}%`);
    setAttribute(gauge, "data-tone", used >= nearlyFull ? "warning" : "good");
  }
  return { element, show };
}

/**
 * Makes a cell for a number, which is dimmed if it is zero.
 * @param {number} value
 * @param {(n: number) => string} format
 * @param {{ limit?: number, tone?: string }} [options] The tone is for any other value.
 * @returns {Cell}
 */
export function figure(value, format, { limit, tone } = {}) {
  return { text: format(value), tone: value ? tone : "quiet", ...(limit && { note: `of ${format(limit)}`, used: value / limit }) };
}
