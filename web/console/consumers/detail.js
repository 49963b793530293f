import { poll } from "../admin/poll.js";
import { failureState, staleNotice } from "../admin/states.js";
import { openDialog } from "../ui/dialog.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { count, integer } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { Pager } from "../ui/pager.js";
import { Receipt } from "../ui/receipt.js";
import { explain, state, StateSlot } from "../ui/state.js";
import { tile } from "../ui/tile.js";
import { inspect, resume, revisit } from "./api.js";
import { breakerText, breakerTone, figures, patterns, target } from "./figures.js";
import { Letters } from "./letters.js";
import { PendingList } from "./pending.js";

/** @import { Answer } from "../admin/ask.js" */
/** @import { PageContext } from "../pages.js" */
/** @import { Action, Consumer, DeadLetter, Inspection, Selection } from "./api.js" */

const words = {
  redrive: { verb: "Redrive", past: "Redrove", fate: "Redriven", excuse: "A message that has expired stays dead, and one that has gone or died again meanwhile is left alone." },
  purge: { verb: "Purge", past: "Purged", fate: "Purged", excuse: "A message that has gone or died again meanwhile is left alone." },
};

/** One consumer: its figures, its breaker, its pending messages, and its dead letters to redrive or purge. */
export class ConsumerDetail {
  #context;
  #onChange;
  #refresh;
  #lifetime = new AbortController();
  #seenAt = 0;
  /** @type {Consumer | undefined} */
  #consumer;
  /** The page whose letters are listed. */
  #listed = "";
  /** @type {Set<number>} The seqs whose redrive has no answer yet. */
  #redriving = new Set();
  /** @type {PendingList | undefined} Set while it is shown in place of the dead letters. */
  #pending;

  #heading = h("h2", { class: "mono", tabindex: -1 });
  #notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  #receipt = new Receipt();
  #slot = new StateSlot();
  #about = h("p", { class: "muted about" });
  #warning = h("p", { class: "notice", "data-tone": "warning" });
  #breaker = h("p", { class: "notice" });
  #resume = h("div", { class: "line tools" }, h("span", { class: "muted" }, "Its backlog is kept."), h("button", { class: "button small", onclick: () => this.#resumeDeliveries() }, "Resume"));
  #values = figures.map(() => h("strong"));
  #letters = new Letters((action, letter) => (action === "redrive" ? this.#redrive(letter) : this.#askToPurge(letter)));
  #none = state("empty", "No dead letters", "A message ends here if it is rejected, expires, or fails every attempt.");
  #deadTab = h("button", { class: "tab", "aria-pressed": true, onclick: () => this.#choose("dead") }, "Dead letters");
  #pendingTab = h("button", { class: "tab", "aria-pressed": false, onclick: () => this.#choose("pending") }, "Pending");
  #actions = h(
    "div",
    { class: "actions" },
    h("button", { class: "button small", onclick: () => this.#askForAll("redrive") }, "Redrive all"),
    h("button", { class: "button small", onclick: () => this.#askForAll("purge") }, "Purge all"),
  );
  #tools = h("div", { class: "line tools lists" }, h("div", { role: "group", "aria-label": "List" }, this.#deadTab, this.#pendingTab), this.#actions);
  #pager = new Pager("oldest first", () => this.#refresh());
  #dead = h("div", { class: "content" }, this.#letters.element, this.#none, this.#pager.element);
  #content = h(
    "div",
    { class: "content", hidden: "" },
    this.#about,
    h("div", { class: "tiles" }, ...figures.map(({ title }, i) => tile(title, this.#values[i]))),
    this.#warning,
    this.#breaker,
    this.#resume,
    this.#tools,
    this.#dead,
  );

  /**
   * @param {PageContext} context
   * @param {string} name
   * @param {() => void} onChange Called after a redrive or a purge.
   */
  constructor(context, name, onChange) {
    this.#context = context;
    this.#onChange = onChange;
    this.name = this.#heading.textContent = name;
    const dismiss = () => context.go({});
    const header = h("header", {}, this.#heading, h("button", { class: "button bare", "aria-label": "Close", onclick: dismiss }, icon("close")));
    this.element = h("aside", { class: "card detail consumer", "aria-label": "Consumer" }, header, this.#notice, this.#slot.element, this.#content, this.#receipt.element);
    this.element.addEventListener("keydown", ({ key }) => key === "Escape" && dismiss());
    this.#slot.show(state("loading", "Loading", ""));

    const signal = AbortSignal.any([context.signal, this.#lifetime.signal]);
    this.#refresh = poll(() => inspect(name, this.#pager.page, signal), (answer) => this.#show(answer), { ...context, signal });
  }

  focus() {
    this.#heading.focus();
  }

  close() {
    this.#lifetime.abort();
    this.#pending?.close();
    this.element.remove();
  }

  /** @param {"dead" | "pending"} list */
  #choose(list) {
    const pending = list === "pending";
    if (pending === !!this.#pending) return;
    this.#pending?.close();
    this.#pending = pending ? new PendingList(this.#context, this.name) : undefined;
    if (this.#pending) this.#content.append(this.#pending.element);
    this.#dead.hidden = pending;
    this.#actions.hidden = pending || this.#letters.element.hidden;
    setAttribute(this.#deadTab, "aria-pressed", !pending);
    setAttribute(this.#pendingTab, "aria-pressed", pending);
  }

  /** @param {Answer<Inspection>} answer */
  #show(answer) {
    const stale = answer.kind === "offline" && !this.#content.hidden;
    this.element.classList.toggle("stale", stale);
    setText(this.#notice, stale ? staleNotice(this.#seenAt) : "");
    if (stale) return;

    this.#content.hidden = answer.kind !== "answered";
    if (answer.kind === "failed" && answer.code === "not_found") return this.#slot.show(state("failed", "No such consumer", "It may have been deleted."));
    if (answer.kind !== "answered") return this.#slot.show(failureState(answer, "dead letters", this.#context.askForToken));
    this.#slot.show(undefined);
    this.#seenAt = Date.now();
    this.#consumer = answer.body.consumer;
    this.#showFigures(answer.body.consumer);
    this.#showLetters(answer.body);
  }

  /** @param {Consumer} consumer */
  #showFigures(consumer) {
    const { breaker, warning, template } = consumer;
    setText(this.#about, `Delivers ${patterns(consumer).join(", ") || "what is left"} to ${target(consumer)}${template ? `, by the template ${template}` : ""}`);
    setText(this.#warning, warning ? explain(warning) : "");
    figures.forEach(({ field, format, alarm }, i) => {
      setText(this.#values[i], format(consumer[field]));
      setAttribute(this.#values[i], "data-tone", consumer[field] ? alarm : undefined);
    });
    const cause = breaker?.last_error ? ` Last error: ${breaker.last_error}` : "";
    const stopped = breaker?.state === "stopped";
    const condition = stopped ? "Deliveries have stopped on every node." : `This node's breaker is ${breakerText(consumer)}.`;
    setText(this.#breaker, breaker ? condition + cause : "");
    this.#resume.hidden = !stopped;
    setAttribute(this.#breaker, "data-tone", breakerTone(consumer));
  }

  /** @param {Inspection} inspection */
  #showLetters({ letters, next }) {
    const { page } = this.#pager;
    if (!letters.length && page) return this.#pager.back();
    const focused = this.element.contains(document.activeElement);
    const turned = this.#listed !== page;
    this.#listed = page;
    if (turned || !letters.length) this.#letters.clear();
    this.#letters.show(letters);
    this.#none.hidden = letters.length > 0;
    this.#letters.element.hidden = !letters.length;
    this.#actions.hidden = !letters.length || !!this.#pending;
    this.#pager.show(next);
    if (focused && !this.element.querySelector(":focus:not(:disabled)")?.checkVisibility()) this.#heading.focus({ preventScroll: true });
    if (turned) this.#letters.element.scrollTop = 0;
    if (turned) this.#tools.scrollIntoView({ block: "nearest" });
  }

  async #resumeDeliveries() {
    try {
      await resume(this.name);
      this.#receipt.tell("good", "Deliveries have resumed.");
    } catch (error) {
      this.#receipt.tell("danger", explain(error));
    }
    this.#refresh();
    this.#onChange();
  }

  /** @param {DeadLetter} letter */
  async #redrive({ message: { seq } }) {
    if (this.#redriving.has(seq)) return;
    this.#redriving.add(seq);
    try {
      await this.#revisit("redrive", { seqs: [seq], mark: this.#consumer?.mark }, 1);
    } catch (error) {
      this.#receipt.tell("danger", explain(error));
    } finally {
      this.#redriving.delete(seq);
    }
  }

  /** @param {DeadLetter} letter */
  #askToPurge({ message: { seq, subject } }) {
    const text = `Seq ${seq}, on ${subject}, will never be delivered to ${this.name}. This cannot be undone.`;
    this.#confirm("purge", "Purge this dead letter?", text, { seqs: [seq], mark: this.#consumer?.mark }, 1);
  }

  /** @param {Action} action */
  #askForAll(action) {
    const { mark, dead_letters: total = 0 } = this.#consumer ?? {};
    if (!total) return;
    if (!mark) return this.#receipt.tell("warning", `This needs every node of the cluster to be upgraded. Until then, use tidegate consumer ${action}.`);
    const fate = action === "purge" ? `will never be delivered to ${this.name}. This cannot be undone.` : `will be delivered to ${this.name} again.`;
    const text = `${count(total, "dead letter")}, counting every page, ${fate} Any that die from now on are left alone.`;
    this.#confirm(action, `${words[action].verb} ${count(total, "dead letter")}?`, text, { mark }, total);
  }

  /**
   * @param {Action} action
   * @param {string} title
   * @param {string} text
   * @param {Selection} selection
   * @param {number} total How many it selects.
   */
  #confirm(action, title, text, selection, total) {
    /** @param {AbortSignal} signal */
    const submit = (signal) =>
      this.#revisit(action, selection, total, signal).catch((error) => {
        if (!signal.aborted) throw error;
        this.#receipt.tell("warning", explain(error));
      });
    openDialog({ title, action: words[action].verb, submit, dangerous: action === "purge" }, h("p", {}, text));
  }

  /**
   * @param {Action} action
   * @param {Selection} selection
   * @param {number} total
   * @param {AbortSignal} [signal]
   */
  async #revisit(action, selection, total, signal) {
    const { past, fate, excuse } = words[action];
    const n = await revisit(this.name, action, selection, signal);
    if (n === total) this.#receipt.tell("good", `${past} ${count(n, "dead letter")}.`);
    else this.#receipt.tell("warning", `${n ? `${past} ${integer(n)} of ${count(total, "dead letter")}` : `Nothing was ${fate.toLowerCase()}`}. ${excuse}`);
    if (n && selection.seqs) this.#letters.strike(selection.seqs[0], fate);
    this.#refresh();
    this.#onChange();
  }
}
