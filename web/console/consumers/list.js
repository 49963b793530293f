import { poll } from "../admin/poll.js";
import { failureState, staleNotice } from "../admin/states.js";
import { verbatim } from "../ui/dialog.js";
import { h, oncePerFrame, setText } from "../ui/dom.js";
import { count, integer, trim } from "../ui/format.js";
import { state, StateSlot } from "../ui/state.js";
import { Table } from "../ui/table.js";
import { listConsumers } from "./api.js";
import { breakerText, breakerTone, figures, inTrouble, patterns } from "./figures.js";

/** @import { Answer, Failure } from "../admin/ask.js" */
/** @import { PageContext } from "../pages.js" */
/** @import { Consumer } from "./api.js" */

/** @type {Record<string, (a: Consumer, b: Consumer) => number>} Ties keep the server's order, which is by name. */
const orders = {
  "By name": () => 0,
  "Trouble first": (a, b) => Number(inTrouble(b)) - Number(inTrouble(a)) || b.dead_letters - a.dead_letters,
  "Largest backlog": (a, b) => b.pending - a.pending,
  "Longest wait": (a, b) => b.oldest_age_ms - a.oldest_age_ms,
};

/** Every consumer, with a filter and an order. */
export class ConsumerList {
  #context;
  #table;
  /** @type {Map<string, Consumer>} */
  #consumers = new Map();
  #listedAt = 0;
  /** @type {Failure | undefined} */
  #failure;
  /** @type {string | undefined} */
  #selected;
  #repaint = oncePerFrame(() => this.#paint());

  #filter = h("input", { type: "search", "aria-label": "Filter", placeholder: "Name or pattern", oninput: () => this.#rearrange(), ...verbatim });
  #order = h("select", { "aria-label": "Order", onchange: () => this.#rearrange() }, ...Object.keys(orders).map((name) => h("option", {}, name)));
  #total = h("span", { class: "muted" });
  #header = h("header", {}, this.#filter, this.#order, this.#total);
  #notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  #slot = new StateSlot();

  /** @param {PageContext} context */
  constructor(context) {
    this.#context = context;
    // Rows are names, which keep their identity from one answer to the next. One can outlive its consumer by a frame.
    const cell = (/** @type {(consumer: Consumer) => string | undefined} */ read) => (/** @type {string} */ name) => {
      const consumer = this.#consumers.get(name);
      return (consumer && read(consumer)) ?? "";
    };
    const tone = (/** @type {(consumer: Consumer) => string | undefined} */ read) => (/** @type {string} */ name) => cell(read)(name) || undefined;
    this.#table = new Table({
      label: "Consumers",
      open: (/** @type {string} */ name) => context.go({ name }),
      columns: [
        { title: "Consumer", class: "mono", text: (name) => name, tone: tone((consumer) => (inTrouble(consumer) ? "danger" : undefined)) },
        { title: "Patterns", class: "mono muted", text: cell((consumer) => patterns(consumer).join(", ")) },
        ...figures.map(({ title, field, format, alarm }) => ({
          title,
          class: "end",
          text: cell((consumer) => format(consumer[field])),
          tone: tone((consumer) => (consumer[field] ? alarm : "quiet")),
        })),
        { title: "Breaker", text: cell(breakerText), tone: tone(breakerTone) },
      ],
    });
    this.element = h("section", { class: "card consumers" }, this.#header, this.#notice, this.#slot.element, this.#table.element);
    this.#paint();
    this.refresh = poll(() => listConsumers(context.signal), (answer) => this.#take(answer), context);
  }

  /** @param {string | undefined} name */
  select(name) {
    if (this.#selected && !name) this.#table.element.focus({ preventScroll: true });
    this.#selected = name;
    this.#repaint();
  }

  #rearrange() {
    this.#table.element.scrollTop = 0;
    this.#repaint();
  }

  /** @param {Answer<Consumer[]>} answer */
  #take(answer) {
    this.#failure = answer.kind === "answered" ? undefined : answer;
    if (answer.kind === "answered") {
      this.#consumers = new Map(answer.body.map((consumer) => [consumer.name, consumer]));
      this.#listedAt = Date.now();
    }
    this.#repaint();
  }

  #paint() {
    const { size } = this.#consumers;
    const wanted = trim(this.#filter.value).toLowerCase();
    const found = [...this.#consumers.values()].filter((consumer) => [consumer.name, ...patterns(consumer)].join("\n").toLowerCase().includes(wanted));
    const stale = this.#failure?.kind === "offline" && size > 0;
    const instead = stale ? undefined : this.#instead();

    this.#slot.show(instead ?? (found.length ? undefined : state("empty", "No consumer matches", "The filter looks at names and patterns.")));
    this.#header.hidden = !!instead;
    this.#table.element.hidden = !!instead || !found.length;
    this.#table.show(found.sort(orders[this.#order.value]).map(({ name }) => name), this.#selected);
    this.element.classList.toggle("stale", stale);
    setText(this.#notice, stale ? staleNotice(this.#listedAt) : "");
    setText(this.#total, (wanted ? `${integer(found.length)} of ` : "") + count(size, "consumer"));
  }

  #instead() {
    if (this.#failure) return failureState(this.#failure, "consumers", this.#context.askForToken);
    if (!this.#listedAt) return state("loading", "Loading", "");
    if (this.#consumers.size) return undefined;
    const example = h("pre", { class: "code" }, "tidegate consumer put billing '/orders/**'");
    return state("empty", "No consumers yet", "A consumer keeps each guaranteed message of a pattern until a worker acknowledges it. To define one:", example);
  }
}
