import { h, setAttribute, setText } from "../ui/dom.js";
import { clock, integer, showSpaces } from "../ui/format.js";
import { states } from "./progress.js";

/** @import { Delivery } from "../sdk.js" */

const titles = ["Consumer", "State", "Attempts", "Since", "Reply or error"];

/** A page of deliveries. Its rows wrap, so that a reply can be read whole, and unchanged text keeps a selection. */
export class DeliveryRows {
  #body = h("tbody");
  /** Names the page that is listed. */
  #listed = "";
  element = h(
    "div",
    { class: "rows", tabindex: 0, role: "region", "aria-label": "Deliveries" },
    h("table", {}, h("thead", {}, h("tr", {}, ...titles.map((title) => h("th", {}, title)))), this.#body),
  );

  /**
   * @param {Delivery[]} deliveries
   * @param {string} page Another than the last is shown from its top.
   */
  show(deliveries, page) {
    const { rows } = this.#body;
    while (rows.length > deliveries.length) this.#body.deleteRow(-1);
    while (rows.length < deliveries.length) this.#body.append(h("tr", {}, ...titles.map(() => h("td"))));
    deliveries.forEach((delivery, i) => fill(rows[i], delivery));
    this.element.hidden = !deliveries.length;
    if (page !== this.#listed) this.element.scrollTop = 0;
    this.#listed = page;
  }
}

/**
 * @param {HTMLTableRowElement} row
 * @param {Delivery} delivery
 */
function fill({ cells }, { consumer, state, in_flight: inFlight, attempts, time, reply, error = "" }) {
  const said = reply === undefined ? error : JSON.stringify(reply);
  [showSpaces(consumer), inFlight ? "in flight" : state, integer(attempts), clock(time), said].forEach((text, i) => setText(cells[i], text));
  setAttribute(cells[1], "data-tone", states.find((known) => known.state === state)?.tone);
  setAttribute(cells[4], "data-tone", reply === undefined && error ? "danger" : undefined);
}
