import { h, setText } from "../ui/dom.js";
import { count, size } from "../ui/format.js";

/** @import { Meter } from "./meter.js" */

/** One figure, with what it counts. */
class Cost {
  #value = h("strong", {}, "–");
  #aside = h("small");
  #note = h("p", { class: "muted" });

  /**
   * @param {string} caption
   * @param {string} tone
   */
  constructor(caption, tone) {
    this.element = h("figure", { class: "tile", "data-tone": tone }, h("figcaption", {}, caption), this.#value, this.#aside, this.#note);
  }

  /**
   * @param {number} bytes
   * @param {string} note
   * @param {number} [against] What to compare it with.
   */
  show(bytes, note, against) {
    setText(this.#value, bytes ? size(bytes) : "–");
    setText(this.#aside, bytes && against ? `${times.format(bytes / against)}×` : "");
    setText(this.#note, note);
  }
}

const times = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

/** The bytes that the page has received, beside what it has been spared. */
export class Costs {
  #received = new Cost("Received", "good");
  #whole = new Cost("As whole rows", "quiet");
  #all = new Cost("Loading every match", "quiet");
  element = h("section", { class: "card costs", "aria-label": "Bytes" }, h("div", { class: "tiles" }, this.#received.element, this.#whole.element, this.#all.element));

  /**
   * @param {Meter} meter
   * @param {number} total The orders that match.
   */
  show({ received, whole, perRow }, total) {
    this.#received.show(received, "On the wire, as counted by the server");
    this.#whole.show(whole, "The same rows and changes, without patches or compression", received);
    this.#all.show(total * perRow, `An estimate: ${count(total, "whole row")}, once`);
  }
}
