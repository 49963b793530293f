import { ask } from "../admin/ask.js";
import { poll } from "../admin/poll.js";
import { failureState, staleNotice } from "../admin/states.js";
import { tokenRemedy } from "../token.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { clock, integer, showSpaces } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { explain, state, StateSlot } from "../ui/state.js";
import { Progress, states, totalOf } from "./progress.js";
import { DeliveryRows } from "./rows.js";

/** @import { Answer, Failure } from "../admin/ask.js" */
/** @import { PageContext } from "../pages.js" */
/** @import { DeliveryReport, DeliveryState } from "../sdk.js" */

const deliveriesPerPage = 100;

/** @type {{ state?: DeliveryState, title: string, tone?: string }[]} */
const filters = [{ title: "All" }, ...states];

/** One message's progress, and its consumers a page at a time. It goes on when none is pending, since a redrive or a late ack still changes it. */
export class ReportCard {
  #askForToken;
  #refresh;
  #lifetime = new AbortController();
  #seenAt = 0;
  /** @type {DeliveryState | undefined} */
  #state;

  #heading = h("h2", { class: "mono clip" });
  #facts = h("span", { class: "muted" });
  #notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  #slot = new StateSlot();
  #progress = new Progress();
  #counts = filters.map(() => h("strong"));
  #buttons = filters.map(({ state, title }, i) => h("button", { "aria-pressed": !state, onclick: () => this.#choose(state) }, h("span", {}, title), " ", this.#counts[i]));
  #rows = new DeliveryRows();
  #none = h("p", { class: "muted none" }, "No consumer to list.");
  #pager = new Pager("by name", () => this.#refresh());
  #content = h(
    "div",
    { class: "content", hidden: "" },
    this.#progress.element,
    h("div", { class: "filters", role: "group", "aria-label": "State" }, ...this.#buttons),
    this.#rows.element,
    this.#none,
    this.#pager.element,
  );
  #header = h("header", { hidden: "" }, this.#heading, this.#facts);
  element = h("section", { class: "card report" }, this.#header, this.#notice, this.#slot.element, this.#content);

  /**
   * @param {PageContext} context
   * @param {string} seq
   */
  constructor(context, seq) {
    this.#askForToken = context.askForToken;
    this.#slot.show(state("loading", "Loading", ""));
    const signal = AbortSignal.any([context.signal, this.#lifetime.signal]);
    const query = () => new URLSearchParams({ state: this.#state ?? "", page: this.#pager.page, limit: String(deliveriesPerPage) });
    this.#refresh = poll(() => ask(`v1/deliveries/${seq}?${query()}`, { expects: "counts", signal }), (answer) => this.#show(answer), { ...context, signal });
  }

  close() {
    this.#lifetime.abort();
  }

  /** @param {DeliveryState | undefined} state */
  #choose(state) {
    this.#state = state;
    filters.forEach((filter, i) => setAttribute(this.#buttons[i], "aria-pressed", filter.state === state));
    this.#pager.restart();
  }

  /** @param {Answer<DeliveryReport>} answer */
  #show(answer) {
    const stale = answer.kind === "offline" && !this.#content.hidden;
    this.element.classList.toggle("stale", stale);
    setText(this.#notice, stale ? staleNotice(this.#seenAt) : "");
    if (stale) return;
    this.#header.hidden = this.#content.hidden = answer.kind !== "answered";
    this.#slot.show(answer.kind === "answered" ? undefined : this.#explain(answer));
    if (answer.kind !== "answered") return;

    const { seq, subject, time, counts, deliveries, next_page: next } = answer.body;
    if (!deliveries.length && this.#pager.page) return this.#pager.back();
    this.#seenAt = Date.now();
    setText(this.#heading, showSpaces(subject));
    setText(this.#facts, `Seq ${seq} · published ${clock(time)}`);
    this.#progress.show(counts);
    filters.forEach(({ state, tone }, i) => {
      const n = state ? counts[state] : totalOf(counts);
      setText(this.#counts[i], integer(n));
      setAttribute(this.#counts[i], "data-tone", n ? tone : "quiet");
    });
    this.#rows.show(deliveries, `${this.#state} ${this.#pager.page}`);
    this.#none.hidden = deliveries.length > 0;
    this.#pager.show(next);
  }

  /** @param {Failure} failure */
  #explain(failure) {
    if (failure.kind === "denied") return state("denied", "Not allowed", explain(failure.message), tokenRemedy(this.#askForToken));
    if (failure.kind === "failed" && failure.code === "report_gone") return state("failed", "The report is no longer kept", explain(failure.message));
    if (failure.kind === "failed" && failure.code === "not_found") return state("failed", "No such message", explain(failure.message));
    return failureState(failure, "deliveries", this.#askForToken);
  }
}
