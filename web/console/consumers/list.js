import { poll } from "../admin/poll.js";
import { failureState, staleNotice } from "../admin/states.js";
import { verbatim } from "../ui/dialog.js";
import { h, oncePerFrame, setText } from "../ui/dom.js";
import { count, integer, trim } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { state, StateSlot } from "../ui/state.js";
import { Table } from "../ui/table.js";
import { listConsumers } from "./api.js";
import { breakerText, breakerTone, figures, inTrouble, patterns } from "./figures.js";

/** @import { Answer, Failure } from "../admin/ask.js" */
/** @import { PageContext } from "../pages.js" */
/** @import { Consumer, ConsumerPage } from "./api.js" */

/** @type {Record<string, (a: Consumer, b: Consumer) => number>} Ties keep the server's order, which is by name. */
const orders = {
  "By name": () => 0,
  "Trouble first": (a, b) => Number(inTrouble(b)) - Number(inTrouble(a)) || b.dead_letters - a.dead_letters,
  "Largest backlog": (a, b) => b.pending - a.pending,
  "Longest wait": (a, b) => b.oldest_age_ms - a.oldest_age_ms,
};

/**
 * The consumers, a page at a time, with a filter and an order. While all fit one page, the filter looks
 * for its text in names and patterns. Beyond that only the server can search, and only by the start of a name.
 */
export class ConsumerList {
  #context;
  #table;
  /** @type {Map<string, Consumer>} */
  #consumers = new Map();
  #listedAt = 0;
  /** Whether the server has more than one page, as of the last time that the first was listed. */
  #many = false;
  /** The page and the prefix of those that are listed. */
  #listed = { page: "", prefix: "" };
  /** @type {Failure | undefined} */
  #failure;
  /** @type {string | undefined} */
  #selected;
  #repaint = oncePerFrame(() => this.#paint());

  #filter = h("input", { type: "search", "aria-label": "Filter", oninput: () => this.#search(), ...verbatim });
  #order = h("select", { "aria-label": "Order", onchange: () => this.#rearrange() }, ...Object.keys(orders).map((name) => h("option", {}, name)));
  #total = h("span", { class: "muted" });
  #header = h("header", {}, this.#filter, this.#order, this.#total);
  #notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  #slot = new StateSlot();
  #pager = new Pager("by name", () => this.refresh());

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
    this.element = h("section", { class: "card consumers" }, this.#header, this.#notice, this.#slot.element, this.#table.element, this.#pager.element);
    this.#paint();
    this.refresh = poll(() => listConsumers(this.#pager.page, this.#prefix, context.signal), (answer) => this.#take(answer), context);
  }

  /** @param {string | undefined} name */
  select(name) {
    if (this.#selected && !name) this.#table.element.focus({ preventScroll: true });
    this.#selected = name;
    this.#repaint();
  }

  get #prefix() {
    return this.#many ? trim(this.#filter.value) : "";
  }

  #search() {
    if (this.#many) this.#pager.restart();
    else this.#rearrange();
  }

  #rearrange() {
    this.#table.element.scrollTop = 0;
    this.#repaint();
  }

  /** @param {Answer<ConsumerPage>} answer */
  #take(answer) {
    this.#failure = answer.kind === "answered" ? undefined : answer;
    if (answer.kind === "answered") {
      const { consumers, next_page: next } = answer.body;
      const listed = { page: this.#pager.page, prefix: this.#prefix };
      if (!consumers.length && listed.page) return this.#pager.back();
      if (!listed.page && !listed.prefix) this.#many = !!next;
      if (listed.prefix !== this.#prefix) return this.#pager.restart(); // the list has outgrown a page under a filter
      if (listed.page !== this.#listed.page || listed.prefix !== this.#listed.prefix) this.#table.element.scrollTop = 0;
      this.#listed = listed;
      this.#consumers = new Map(consumers.map((consumer) => [consumer.name, consumer]));
      this.#pager.show(next);
      this.#listedAt = Date.now();
    }
    this.#repaint();
  }

  #paint() {
    const { size } = this.#consumers;
    const wanted = this.#many ? "" : trim(this.#filter.value).toLowerCase();
    const found = [...this.#consumers.values()].filter((consumer) => [consumer.name, ...patterns(consumer)].join("\n").toLowerCase().includes(wanted));
    const stale = this.#failure?.kind === "offline" && size > 0;
    const instead = stale ? undefined : this.#instead();

    const hint = this.#many ? "Among so many, the filter finds only the start of a name, in its exact case." : "The filter looks at names and patterns.";
    this.#slot.show(instead ?? (found.length ? undefined : state("empty", "No consumer matches", hint)));
    this.#filter.placeholder = this.#many ? "Start of a name" : "Name or pattern";
    if (instead) this.#pager.element.hidden = true;
    this.#header.hidden = !!instead;
    this.#table.element.hidden = !!instead || !found.length;
    this.#table.show(found.sort(orders[this.#order.value]).map(({ name }) => name), this.#selected);
    this.element.classList.toggle("stale", stale);
    setText(this.#notice, stale ? staleNotice(this.#listedAt) : "");
    setText(this.#total, (wanted ? `${integer(found.length)} of ` : "") + count(size, "consumer") + (this.#pager.element.hidden ? "" : " on this page"));
  }

  #instead() {
    if (this.#failure) return failureState(this.#failure, "consumers", this.#context.askForToken);
    if (!this.#listedAt) return state("loading", "Loading", "");
    if (this.#consumers.size || this.#many) return undefined;
    const example = h("pre", { class: "code" }, "tidegate consumer put billing '/orders/**'");
    return state("empty", "No consumers yet", "A consumer keeps each guaranteed message of a pattern until a worker acknowledges it. To define one:", example);
  }
}
