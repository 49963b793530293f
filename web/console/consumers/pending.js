import { poll } from "../admin/poll.js";
import { failureState } from "../admin/states.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { EnvelopeView } from "../ui/envelope.js";
import { clock, count, showSpaces } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { state, StateSlot } from "../ui/state.js";
import { listPending } from "./api.js";
import { payload } from "./payload.js";

/** @import { Answer } from "../admin/ask.js" */
/** @import { PageContext } from "../pages.js" */
/** @import { Pending, PendingPage } from "./api.js" */

/** @type {Record<string, string | undefined>} */
const tones = { in_flight: "good", waiting: "warning", blocked: "warning" };

/** The messages that a consumer has not settled, a page at a time. It follows them until it is closed. */
export class PendingList {
  #askForToken;
  #refresh;
  #lifetime = new AbortController();
  /** @type {Map<string, Item>} By message id. One that stays keeps its element, and with it any selection. */
  #items = new Map();
  /** The page that is listed. */
  #listed = "";

  #list = h("ol", { class: "letters", "aria-label": "Pending messages", tabindex: -1, hidden: "" });
  #slot = new StateSlot();
  #pager = new Pager("the delayed last", () => this.#refresh());
  element = h("div", { class: "content" }, this.#list, this.#slot.element, this.#pager.element);

  /**
   * @param {PageContext} context
   * @param {string} name
   */
  constructor(context, name) {
    this.#askForToken = context.askForToken;
    this.#slot.show(state("loading", "Loading", ""));
    const signal = AbortSignal.any([context.signal, this.#lifetime.signal]);
    this.#refresh = poll(() => listPending(name, this.#pager.page, signal), (answer) => this.#show(answer), { ...context, signal });
  }

  close() {
    this.#lifetime.abort();
    this.element.remove();
  }

  /** @param {Answer<PendingPage>} answer */
  #show(answer) {
    if (answer.kind === "offline" && this.#items.size) return; // the consumer's card says that it is stale
    if (answer.kind !== "answered") {
      this.#list.hidden = this.#pager.element.hidden = true;
      return this.#slot.show(failureState(answer, "pending messages", this.#askForToken));
    }
    const { pending, next_page: next } = answer.body;
    if (!pending.length && this.#pager.page) return this.#pager.back();

    const focused = this.#pager.element.contains(document.activeElement);
    this.#slot.show(pending.length ? undefined : state("empty", "Nothing is pending", "A message is listed here until it is acknowledged, dead or dropped."));
    this.#list.hidden = !pending.length;
    this.#fill(pending);
    this.#pager.show(next);
    if (focused && !this.element.querySelector(":focus:not(:disabled)")?.checkVisibility()) this.#list.focus({ preventScroll: true });
    if (this.#listed !== this.#pager.page) this.#list.scrollTop = 0;
    this.#listed = this.#pager.page;
  }

  /** @param {Pending[]} pending */
  #fill(pending) {
    const before = this.#items;
    this.#items = new Map(pending.map((entry) => [entry.message_id, (before.get(entry.message_id) ?? new Item(entry)).update(entry)]));
    for (const [id, { element }] of before) if (!this.#items.has(id)) element.remove();
    [...this.#items.values()].forEach(({ element }, i) => {
      const present = this.#list.children.item(i);
      if (present !== element) this.#list.insertBefore(element, present);
    });
  }
}

/** One message of the list. */
class Item {
  #badge = h("span", { class: "badge" });
  #problem = h("p", { class: "problem" });
  #facts = h("small", { class: "muted" });

  /** @param {Pending} entry */
  constructor({ message }) {
    const title = h("div", { class: "line" }, h("strong", { class: "mono" }, showSpaces(message.subject)), this.#badge);
    this.element = h("li", {}, title, this.#problem, h("pre", { class: "code" }, payload(message)), new EnvelopeView(message).element, this.#facts);
  }

  /** @param {Pending} entry */
  update({ message, state, attempts, until, error = "" }) {
    const end = until ? ` · ${state === "in_flight" ? "times out" : "due"} ${clock(until)}` : "";
    setText(this.#badge, state.replace("_", " "));
    setAttribute(this.#badge, "data-tone", tones[state] ?? "quiet");
    setText(this.#problem, error);
    setText(this.#facts, `Seq ${message.seq} · ${count(attempts, "attempt")} · published ${clock(message.time)}${end}`);
    return this;
  }
}
