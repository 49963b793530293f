import { h, setAttribute, setText } from "../ui/dom.js";
import { count, integer } from "../ui/format.js";
import { icon } from "../ui/icons.js";

/** @import { IconName } from "../ui/icons.js" */
/** @import { Count } from "./history.js" */
/** @import { HistoryPages } from "./paging.js" */

/** @typedef {"newest" | "newer" | "older" | "oldest"} Turn */

/** Says where a page of history is, and has the buttons to turn it. */
export class Turner {
  #place = h("span", { class: "muted" });
  #buttons;

  /** @param {(turn: Turn) => void} onTurn */
  constructor(onTurn) {
    /** @type {(turn: Turn, label: string, picture: IconName) => HTMLElement} */
    const button = (turn, label, picture) => {
      // One that is really disabled would drop the keyboard's focus at the last page.
      const element = h("button", { class: "button small", "aria-label": label, title: label, onclick: () => element.ariaDisabled === "true" || onTurn(turn) }, icon(picture));
      return element;
    };
    this.#buttons = [button("newest", "Newest", "first"), button("newer", "Newer", "previous"), button("older", "Older", "next"), button("oldest", "Oldest", "last")];
    this.element = h("div", { class: "pager", role: "group", "aria-label": "Pages of history" }, this.#place, ...this.#buttons);
  }

  /** @param {HistoryPages} pages */
  show(pages) {
    const [back, on] = [!!pages.before, !!pages.older];
    [back, back && !pages.loading, on, on].forEach((able, i) => setAttribute(this.#buttons[i], "aria-disabled", !able || undefined));
    setText(this.#place, pages.loading ? "Loading…" : place(pages));
  }
}

/**
 * Counts from the newest message.
 * @param {{ total: Count | undefined, newer: Count, stored: number }} page
 */
function place({ total, newer, stored }) {
  if (!total) return "Counting…";
  const last = newer.count + stored;
  const all = `${total.capped ? "over " : ""}${count(Math.max(total.count, last), "message")}`;
  if (stored === 0 || newer.capped) return total.count ? `History has ${all}` : "Nothing in history";
  return last >= total.count && !total.capped && !newer.count ? all : `${integer(newer.count + 1)}–${integer(last)} of ${all}`;
}
