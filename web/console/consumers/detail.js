import { poll } from "../admin/poll.js";
import { failureState, staleNotice } from "../admin/states.js";
import { openDialog } from "../ui/dialog.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { count, integer } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { explain, state, StateSlot } from "../ui/state.js";
import { tile } from "../ui/tile.js";
import { inspect, revisit } from "./api.js";
import { breakerText, breakerTone, figures } from "./figures.js";
import { Letters } from "./letters.js";

/** @import { Answer } from "../admin/ask.js" */
/** @import { PageContext } from "../pages.js" */
/** @import { Consumer, DeadLetter, Inspection } from "./api.js" */

/** One consumer: its figures, its breaker, and its dead letters to redrive or purge. */
export class ConsumerDetail {
  #context;
  #onChange;
  #refresh;
  #lifetime = new AbortController();
  /** The pages that were turned to, of which the last is shown. */
  #pages = [""];
  /** @type {string | null} */
  #next = null;
  #seenAt = 0;

  #heading = h("h2", { class: "mono", tabindex: -1 });
  #notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  #receipt = h("p", { class: "notice", role: "status" });
  #slot = new StateSlot();
  #about = h("p", { class: "muted about" });
  #breaker = h("p", { class: "notice" });
  #values = figures.map(() => h("strong"));
  #letters = new Letters((action, letter) => this.#act(action, letter));
  #none = state("empty", "No dead letters", "A message ends here if it is rejected, expires, or fails every attempt.");
  #tools = h(
    "div",
    { class: "line tools" },
    h("h3", {}, "Dead letters"),
    h("button", { class: "button small", onclick: () => this.#act("redrive") }, "Redrive all"),
    h("button", { class: "button small", onclick: () => this.#act("purge") }, "Purge all"),
  );
  #earlier = h("button", { class: "button small", onclick: () => this.#turn(this.#pages.slice(0, -1)) }, "Previous");
  #later = h("button", { class: "button small", onclick: () => this.#next && this.#turn([...this.#pages, this.#next]) }, "Next");
  #place = h("span", { class: "muted" });
  #pager = h("div", { class: "line pager" }, this.#place, this.#earlier, this.#later);
  #content = h(
    "div",
    { class: "content", hidden: "" },
    this.#about,
    h("div", { class: "tiles" }, ...figures.map(({ title }, i) => tile(title, this.#values[i]))),
    this.#breaker,
    this.#tools,
    this.#receipt,
    this.#letters.element,
    this.#none,
    this.#pager,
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
    this.element = h("aside", { class: "card detail consumer", "aria-label": "Consumer" }, header, this.#notice, this.#slot.element, this.#content);
    this.element.addEventListener("keydown", ({ key }) => key === "Escape" && dismiss());
    this.#slot.show(state("loading", "Loading", ""));

    const signal = AbortSignal.any([context.signal, this.#lifetime.signal]);
    this.#refresh = poll(() => inspect(name, this.#pages.at(-1) ?? "", signal), (answer) => this.#show(answer), signal);
  }

  focus() {
    this.#heading.focus();
  }

  close() {
    this.#lifetime.abort();
    this.element.remove();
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
    this.#showFigures(answer.body.consumer);
    this.#showLetters(answer.body);
  }

  /** @param {Consumer} consumer */
  #showFigures(consumer) {
    const { subject, breaker, bridge } = consumer;
    const target = bridge ? `the bridge ${bridge.name}` : breaker ? "a webhook" : "workers";
    setText(this.#about, `Delivers ${subject} to ${target}`);
    figures.forEach(({ field, alarm }, i) => {
      setText(this.#values[i], integer(consumer[field]));
      setAttribute(this.#values[i], "data-tone", consumer[field] ? alarm : undefined);
    });
    const cause = breaker?.last_error ? ` Last error: ${breaker.last_error}` : "";
    setText(this.#breaker, breaker ? `This node's breaker is ${breakerText(consumer)}.${cause}` : "");
    setAttribute(this.#breaker, "data-tone", breakerTone(consumer));
  }

  /** @param {Inspection} inspection */
  #showLetters({ letters, next }) {
    const { length } = this.#pages;
    if (!letters.length && length > 1) return this.#turn(this.#pages.slice(0, -1));
    const focused = this.element.contains(document.activeElement);
    this.#next = next;
    this.#letters.show(letters);
    this.#none.hidden = letters.length > 0;
    this.#tools.hidden = this.#letters.element.hidden = !letters.length;
    this.#pager.hidden = length === 1 && !next;
    this.#earlier.disabled = length === 1;
    this.#later.disabled = !next;
    setText(this.#place, `Page ${integer(length)}, oldest first`);
    if (focused && !this.element.querySelector(":focus:not(:disabled)")?.checkVisibility()) this.focus();
  }

  /** @param {string[]} pages */
  #turn(pages) {
    this.#pages = pages.length ? pages : [""];
    this.#next = null;
    this.#letters.element.scrollTop = 0;
    this.#refresh();
  }

  /**
   * @param {"redrive" | "purge"} action
   * @param {DeadLetter} [letter] Without one, it is for all.
   */
  #act(action, letter) {
    const seq = letter?.message.seq;
    const submit = () => this.#revisit(action, seq);
    if (action === "redrive") return void submit().catch((error) => this.#tell("danger", explain(error)));

    const which = letter ? `Seq ${seq}, on ${letter.message.subject},` : "Every dead letter, on every page,";
    const title = letter ? "Purge this dead letter?" : "Purge all dead letters?";
    openDialog({ title, action: "Purge", submit, dangerous: true }, h("p", {}, `${which} will never be delivered to ${this.name}. This cannot be undone.`));
  }

  /**
   * @param {"redrive" | "purge"} action
   * @param {number | undefined} seq
   */
  async #revisit(action, seq) {
    const n = await revisit(this.name, action, seq);
    if (action === "purge") this.#tell("good", `Purged ${count(n, "dead letter")}.`);
    else if (n) this.#tell("good", `Redrove ${count(n, "dead letter")}.`);
    else this.#tell("warning", "Nothing was redriven. A message that has expired stays dead.");
    this.#refresh();
    this.#onChange();
  }

  /**
   * @param {string} tone
   * @param {string} text
   */
  #tell(tone, text) {
    setAttribute(this.#receipt, "data-tone", tone);
    setText(this.#receipt, text);
  }
}
