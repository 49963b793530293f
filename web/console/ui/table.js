import { standFor } from "./aim.js";
import { h, oncePerFrame, setAttribute, setText } from "./dom.js";

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => string} text
 * @property {(item: Item) => string | undefined} [tone]
 * @property {string} [class]
 */

const rowHeight = matchMedia("(pointer: coarse)").matches ? 46 : 36;
const spareRows = 8; // on each side, since scrolling runs ahead of painting

/** How long the rows keep their order after a pointer has moved or pressed on them. */
const holdMs = 1000;

let tables = 0;

/**
 * A table of any length that has elements only for the rows in sight.
 * It is one tab stop: arrows, Page Up, Page Down, Home and End move in it, and Enter opens a row.
 * @template Item
 */
export class Table {
  /** @type {readonly Item[]} */
  #items = [];
  /** @type {readonly Item[]} What is shown once the rows are no longer held. */
  #latest = [];
  /** @type {ReturnType<typeof setTimeout> | undefined} Set while they are. */
  #hold;
  /** @type {Item | undefined} */
  #selected;
  /** @type {Item | undefined} Where the keyboard is. An item, since its index moves as others come and go. */
  #active;
  /** The index of the item in the first row. */
  #first = 0;
  #id = `table-${++tables}`;
  #body = h("div", { class: "body", role: "rowgroup" });
  #columns;
  #open;

  /** @param {{ label: string, columns: Column<Item>[], open: (item: Item) => void }} options */
  constructor({ label, columns, open }) {
    this.#columns = columns;
    this.#open = open;
    const titles = columns.map((column) => h("div", { role: "columnheader", class: column.class?.includes("end") ? "end" : undefined }, column.title));
    const head = h("div", { class: "head", role: "row", "aria-rowindex": 1 }, ...titles);
    this.element = h("div", { class: "table", role: "grid", tabindex: 0, "aria-label": label }, head, this.#body);
    this.element.style.setProperty("--row", `${rowHeight}px`);

    const repaint = oncePerFrame(() => this.#paint());
    new ResizeObserver(repaint).observe(this.element);
    this.element.addEventListener("scroll", repaint);
    this.element.addEventListener("keydown", (event) => this.#press(event));
    for (const type of ["pointermove", "pointerdown"]) this.#body.addEventListener(type, () => this.#holdStill());
    this.element.addEventListener("mouseleave", () => this.#release());
  }

  /**
   * Paints at once, so call it no more than once a frame. Items are told apart by identity, and the list must not change later.
   * @param {readonly Item[]} items
   * @param {Item} [selected]
   */
  show(items, selected) {
    this.#latest = items;
    this.#selected = selected;
    if (this.#hold) this.#paint();
    else this.#release();
  }

  #holdStill() {
    clearTimeout(this.#hold);
    this.#hold = setTimeout(() => this.#release(), holdMs);
  }

  #release() {
    clearTimeout(this.#hold);
    this.#hold = undefined;
    const { scrollTop } = this.element;
    const shift = scrollTop > 0 ? this.#shiftAt(Math.ceil(scrollTop / rowHeight)) : 0;
    this.#items = this.#latest;
    this.#body.style.height = `${this.#items.length * rowHeight}px`;
    if (shift) this.element.scrollTop = scrollTop + shift * rowHeight;
    this.#paint();
  }

  /**
   * Returns how far the latest list moves the reader's place. An item that moves without its neighbour is not followed.
   * @param {number} index
   */
  #shiftAt(index) {
    const next = this.#latest.indexOf(this.#items[index]);
    return next >= 0 && this.#latest[next + 1] === this.#items[index + 1] ? next - index : 0;
  }

  #paint() {
    const { scrollTop, clientHeight } = this.element;
    const room = Math.ceil(clientHeight / rowHeight) + 2 * spareRows;
    const first = Math.max(0, Math.min(Math.floor(scrollTop / rowHeight) - spareRows, this.#items.length - room));
    const inSight = this.#items.slice(first, first + room);

    this.#rotate(first);
    const rows = this.#body.children;
    while (rows.length > inSight.length) rows[rows.length - 1].remove();
    while (rows.length < inSight.length) this.#body.append(this.#newRow());
    inSight.forEach((item, i) => this.#paintRow(/** @type {HTMLElement} */ (rows[i]), item, first + i));

    setAttribute(this.element, "aria-rowcount", this.#items.length + 1);
    setAttribute(this.element, "aria-activedescendant", this.#body.querySelector(".active")?.id);
  }

  /**
   * Moves the rows that have scrolled out to the other end, so that the rest keep their items and need no layout.
   * @param {number} first
   */
  #rotate(first) {
    const rows = [...this.#body.children];
    const shift = first - this.#first;
    this.#first = first;
    if (Math.abs(shift) >= rows.length) return;
    if (shift > 0) this.#body.append(...rows.slice(0, shift));
    if (shift < 0) this.#body.prepend(...rows.slice(shift));
  }

  #newRow() {
    const cells = this.#columns.map((column) => h("div", { role: "gridcell", class: `clip ${column.class ?? ""}` }));
    const row = h("div", { role: "row" }, ...cells);
    row.addEventListener("click", () => {
      this.#active = this.#items[Number(row.ariaRowIndex) - 2];
      this.#open(this.#active);
    });
    return row;
  }

  /**
   * @param {HTMLElement} row
   * @param {Item} item
   * @param {number} index
   */
  #paintRow(row, item, index) {
    standFor(row, item);
    row.style.top = `${index * rowHeight}px`;
    row.classList.toggle("active", item === this.#active);
    setAttribute(row, "id", `${this.#id}-${index}`);
    setAttribute(row, "aria-rowindex", index + 2); // counted from 1, which is the head
    setAttribute(row, "aria-selected", item === this.#selected);
    this.#columns.forEach((column, i) => {
      setText(row.children[i], column.text(item));
      setAttribute(row.children[i], "data-tone", column.tone?.(item));
    });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const at = this.#active === undefined ? -1 : this.#items.indexOf(this.#active);
    const page = Math.floor(this.element.clientHeight / rowHeight) - 1;
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, PageUp: at - page, PageDown: at + page, Home: 0, End: Infinity }[event.key];
    if (to !== undefined) this.#moveTo(Math.max(0, Math.min(to, this.#items.length - 1)));
    else if (event.key === "Enter" && at >= 0) this.#open(this.#items[at]);
    else return;
    event.preventDefault();
  }

  /** @param {number} index */
  #moveTo(index) {
    const { scrollTop, clientHeight } = this.element;
    const atTop = index * rowHeight;
    const atBottom = atTop + 2 * rowHeight - clientHeight; // the head covers one row
    this.element.scrollTop = Math.min(atTop, Math.max(atBottom, scrollTop));
    this.#active = this.#items[index];
    this.#paint();
  }
}
