import { h, setAttribute, setText } from "../ui/dom.js";
import { count, integer } from "../ui/format.js";

/** @import { DeliveryReport, DeliveryState } from "../sdk.js" */

/** @type {{ state: DeliveryState, title: string, tone: string }[]} In the order of the bar. */
export const states = [
  { state: "acked", title: "Acked", tone: "good" },
  { state: "cancelled", title: "Cancelled", tone: "quiet" },
  { state: "dead", title: "Dead", tone: "danger" },
  { state: "dropped", title: "Dropped", tone: "danger" },
  { state: "pending", title: "Pending", tone: "warning" },
];

/** @param {DeliveryReport["counts"]} counts */
export const totalOf = (counts) => states.reduce((sum, { state }) => sum + counts[state], 0);

/** @param {number} seq */
export const reportLink = (seq) => h("a", { href: `#/deliveries?seq=${seq}` }, "See who has it");

/** How far a message has come: a sentence, and a bar with a part for each state. */
export class Progress {
  #sentence = h("strong", { role: "status" });
  #parts = states.map(({ state, tone }) => h("span", { class: state, "data-tone": tone, hidden: "" }));
  #bar = h("div", { class: "meter", role: "progressbar", "aria-label": "Acknowledged" }, ...this.#parts);
  element = h("div", { class: "progress" }, this.#sentence, this.#bar);

  /** @param {DeliveryReport["counts"]} counts */
  show(counts) {
    const total = totalOf(counts);
    setText(this.#sentence, total ? `Acknowledged by ${integer(counts.acked)} of ${count(total, "consumer")}` : "No consumer takes this message");
    setAttribute(this.#bar, "aria-valuenow", counts.acked);
    setAttribute(this.#bar, "aria-valuemax", total);
    states.forEach(({ state }, i) => {
      this.#parts[i].hidden = !counts[state];
      this.#parts[i].style.flexGrow = String(counts[state]);
    });
  }
}
