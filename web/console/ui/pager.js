import { h, setText } from "./dom.js";
import { integer } from "./format.js";

/** Previous and Next for a list whose pages each name only the one that follows. */
export class Pager {
  /** The pages that were turned to, of which the last is shown. */
  #pages = [""];
  /** @type {string | null} */
  #next = null;
  #order;
  #onTurn;

  #earlier = h("button", { class: "button small", onclick: () => this.back() }, "Previous");
  #later = h("button", { class: "button small", onclick: () => this.#next && this.#turn([...this.#pages, this.#next]) }, "Next");
  #place = h("span", { class: "muted" });
  element = h("div", { class: "pager", hidden: "" }, this.#place, this.#earlier, this.#later);

  /**
   * @param {string} order Says how the list is sorted, as in "oldest first".
   * @param {() => void} onTurn
   */
  constructor(order, onTurn) {
    this.#order = order;
    this.#onTurn = onTurn;
  }

  /** The page to ask for, which is empty for the first. */
  get page() {
    return this.#pages.at(-1) ?? "";
  }

  back() {
    if (this.page) this.#turn(this.#pages.slice(0, -1));
  }

  /** Goes to the first page, as for another list. */
  restart() {
    this.#turn([""]);
  }

  /** @param {string | null} next The `next_page` of the page that is shown. */
  show(next) {
    this.#next = next;
    this.element.hidden = !this.page && !next;
    this.#earlier.disabled = !this.page;
    this.#later.disabled = !next;
    setText(this.#place, `Page ${integer(this.#pages.length)}, ${this.#order}`);
  }

  /** @param {string[]} pages */
  #turn(pages) {
    this.#pages = pages;
    this.#next = null;
    this.#onTurn();
  }
}
