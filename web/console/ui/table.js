import { standFor } from "./aim.js";
import { h, oncePerFrame, setAttribute, setText } from "./dom.js";
import { Scroller } from "./scroller.js";

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {HTMLElement} [header] Its cell in the head, if that is more than the title.
 * @property {(item: Item) => string | undefined} text Without one, as for an item that has just gone, the cell stays as it is.
 * @property {(item: Item) => string | undefined} [tone]
 * @property {(cell: HTMLElement, item: Item) => void} [decorate]
 * @property {boolean} [flashes] The cell lights up when its text changes.
 * @property {string} [class]
 */

/**
 * A stretch of a list: `items` start at `offset`, of `total` in all.
 * @template Item
 * @typedef {{ items: readonly Item[], offset: number, total: number }} Stretch
 */

const rowHeight = matchMedia("(pointer: coarse)").matches ? 46 : 36;
const spareRows = 8; // on each side, since scrolling runs ahead of painting
const calm = matchMedia("(prefers-reduced-motion: reduce)");

/** How long the rows keep their order after a pointer has moved or pressed on them. */
const holdMs = 1000;

/** @type {WeakMap<Element, Animation>} The last of each cell. Asking the cell for it would recalculate styles. */
const flashes = new WeakMap();

let tables = 0;

/**
 * A table of any length that has elements only for the rows in sight, and needs items only for those.
 * It is one tab stop: arrows, Page Up, Page Down, Home and End move in it, and Enter opens a row.
 * @template Item
 */
export class Table {
  /** @type {Stretch<Item>} */
  #shown = { items: [], offset: 0, total: 0 };
  /** What is shown once the rows are no longer held. */
  #latest = this.#shown;
  /** @type {ReturnType<typeof setTimeout> | undefined} Set while they are. */
  #hold;
  /** @type {Item | undefined} */
  #selected;
  /** @type {{ item?: Item, index: number }} Where the keyboard is. It follows the item as others come and go, and has none while its row loads. */
  #active = { index: -1 };
  /** @type {Map<Element, Item | undefined>} What each row shows. */
  #rows = new Map();
  #id = `table-${++tables}`;
  #body = h("div", { class: "body", role: "rowgroup" });
  #scroller;
  #columns;
  #open;
  #needs;

  /**
   * @param {object} options
   * @param {string} options.label
   * @param {Column<Item>[]} options.columns
   * @param {(item: Item) => void} options.open
   * @param {(first: number, count: number) => void} [options.needs] Hears which rows are in sight, after each paint.
   */
  constructor({ label, columns, open, needs }) {
    this.#columns = columns;
    this.#open = open;
    this.#needs = needs;
    const titles = columns.map((column) => column.header ?? h("div", { role: "columnheader", class: column.class?.includes("end") ? "end" : undefined }, column.title));
    const head = h("div", { class: "head", role: "row", "aria-rowindex": 1 }, ...titles);
    this.element = h("div", { class: "table", role: "grid", tabindex: 0, "aria-label": label }, head, this.#body);
    this.element.style.setProperty("--row", `${rowHeight}px`);
    this.#scroller = new Scroller(this.element, this.#body);

    const repaint = oncePerFrame(() => this.#paint());
    new ResizeObserver(repaint).observe(this.element);
    this.element.addEventListener("scroll", repaint);
    this.element.addEventListener("keydown", (event) => event.target === this.element && this.#press(event));
    for (const type of ["pointermove", "pointerdown"]) this.#body.addEventListener(type, () => this.#holdStill());
    this.element.addEventListener("mouseleave", () => this.#release());
  }

  /**
   * Paints at once, so call it no more than once a frame. Items are told apart by identity, and the list must not change later.
   * @param {readonly Item[]} items
   * @param {Item} [selected]
   * @param {{ offset: number, total: number }} [place] If the items are only a stretch of the list.
   */
  show(items, selected, place = { offset: 0, total: items.length }) {
    const moved = place.offset !== this.#latest.offset;
    this.#latest = { items, ...place };
    this.#selected = selected;
    if (this.#hold && !moved) this.#paint();
    else this.#release();
  }

  /** Goes to the top, as for another list, which is then shown without delay. */
  rewind() {
    this.#scroller.top = 0;
    this.#active = { index: -1 };
    this.#release();
  }

  #holdStill() {
    clearTimeout(this.#hold);
    this.#hold = setTimeout(() => this.#release(), holdMs);
  }

  #release() {
    clearTimeout(this.#hold);
    this.#hold = undefined;
    const { top, moving } = this.#scroller;
    const shift = top > 0 && !moving ? this.#shiftAt(Math.ceil(top / rowHeight)) : 0;
    this.#shown = this.#latest;
    this.#scroller.resize(this.#shown.total * rowHeight);
    if (shift) this.#scroller.top = top + shift * rowHeight;
    this.#paint();
  }

  /**
   * Returns how far the latest list moves the reader's place. An item that moves without its neighbour is not followed.
   * @param {number} index
   */
  #shiftAt(index) {
    const next = indexIn(this.#latest, itemAt(this.#shown, index));
    return next >= 0 && itemAt(this.#latest, next + 1) === itemAt(this.#shown, index + 1) ? next - index : 0;
  }

  #paint() {
    const { top, lead } = this.#scroller;
    const { total } = this.#shown;
    const room = Math.ceil(this.element.clientHeight / rowHeight) + 2 * spareRows;
    const first = Math.max(0, Math.min(Math.floor(top / rowHeight) - spareRows, total - room));
    const inSight = Array.from({ length: Math.min(room, total) }, (_, i) => itemAt(this.#shown, first + i));

    this.#active.item ??= itemAt(this.#shown, this.#active.index);
    const activeAt = inSight.indexOf(this.#active.item);
    if (this.#active.item !== undefined && activeAt >= 0) this.#active.index = first + activeAt;

    this.#arrange(inSight).forEach((row, i) => this.#paintRow(row, inSight[i], first + i, lead));
    setAttribute(this.element, "aria-rowcount", total + 1);
    setAttribute(this.element, "aria-activedescendant", this.#body.querySelector(".active")?.id);
    this.#needs?.(first, room);
  }

  /**
   * Returns a row for each item, in the order that the body then has. An item keeps its row, which needs no layout.
   * @param {(Item | undefined)[]} items
   */
  #arrange(items) {
    const wanted = new Set(items);
    const kept = new Map([...this.#rows].filter(([, item]) => item !== undefined && wanted.has(item)).map(([row, item]) => [item, row]));
    const spare = [...this.#rows].filter(([, item]) => !kept.has(item)).map(([row]) => row);
    for (const row of spare) row.remove();
    const rows = items.map((item) => /** @type {HTMLElement} */ (kept.get(item) ?? spare.shift() ?? this.#newRow()));
    for (const row of spare) this.#rows.delete(row);

    let next = this.#body.firstElementChild;
    for (const row of rows) {
      if (row === next) next = row.nextElementSibling;
      else this.#body.insertBefore(row, next);
    }
    return rows;
  }

  #newRow() {
    const cells = this.#columns.map((column) => h("div", { role: "gridcell", class: `clip ${column.class ?? ""}` }));
    const row = h("div", { role: "row" }, ...cells);
    row.addEventListener("click", () => {
      const item = this.#rows.get(row);
      if (item === undefined) return;
      this.#active = { item, index: Number(row.ariaRowIndex) - 2 };
      this.#open(item);
    });
    return row;
  }

  /**
   * @param {HTMLElement} row
   * @param {Item | undefined} item
   * @param {number} index
   * @param {number} lead
   */
  #paintRow(row, item, index, lead) {
    const same = this.#rows.get(row) === item;
    this.#rows.set(row, item);
    standFor(row, item);
    row.style.top = `${index * rowHeight - lead}px`;
    row.classList.toggle("active", this.#active.item === undefined ? index === this.#active.index : item === this.#active.item);
    setAttribute(row, "id", `${this.#id}-${index}`);
    setAttribute(row, "aria-rowindex", index + 2); // counted from 1, which is the head
    setAttribute(row, "aria-selected", item !== undefined && item === this.#selected);
    setAttribute(row, "aria-busy", item === undefined || undefined);
    this.#columns.forEach((column, i) => paintCell(/** @type {HTMLElement} */ (row.children[i]), column, item, same));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const found = indexIn(this.#shown, this.#active.item);
    const at = found >= 0 ? found : this.#active.index;
    const page = Math.floor(this.element.clientHeight / rowHeight) - 1;
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, PageUp: at - page, PageDown: at + page, Home: 0, End: Infinity }[event.key];
    if (to !== undefined) this.#moveTo(Math.max(0, Math.min(to, this.#shown.total - 1)));
    else if (event.key === "Enter" && found >= 0) this.#open(/** @type {Item} */ (this.#active.item));
    else return;
    event.preventDefault();
  }

  /** @param {number} index */
  #moveTo(index) {
    const atTop = index * rowHeight;
    const atBottom = atTop + 2 * rowHeight - this.element.clientHeight; // the head covers one row
    this.#scroller.top = Math.min(atTop, Math.max(atBottom, this.#scroller.top));
    this.#active = { index };
    this.#paint();
  }
}

/**
 * @template Item
 * @param {HTMLElement} cell
 * @param {Column<Item>} column
 * @param {Item | undefined} item
 * @param {boolean} same Whether the cell showed this item before.
 */
function paintCell(cell, column, item, same) {
  const text = item === undefined ? undefined : column.text(item);
  if (text === undefined && same) return;
  if (!same) flashes.get(cell)?.cancel();
  else if (column.flashes && text !== cell.textContent && !calm.matches) flashes.set(cell, cell.animate({ backgroundColor: ["var(--flash)", "transparent"] }, 900));
  setText(cell, text ?? "");
  if (item === undefined || text === undefined) return;
  setAttribute(cell, "data-tone", column.tone?.(item));
  column.decorate?.(cell, item);
}

/**
 * @template Item
 * @param {Stretch<Item>} stretch
 * @param {number} index In the whole list.
 * @returns {Item | undefined}
 */
function itemAt({ items, offset }, index) {
  return items[index - offset];
}

/**
 * Returns an item's index in the whole list, or -1.
 * @template Item
 * @param {Stretch<Item>} stretch
 * @param {Item | undefined} item
 */
function indexIn({ items, offset }, item) {
  const index = item === undefined ? -1 : items.indexOf(item);
  return index < 0 ? -1 : offset + index;
}
