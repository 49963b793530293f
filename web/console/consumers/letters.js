import { h, setAttribute } from "../ui/dom.js";
import { EnvelopeView } from "../ui/envelope.js";
import { clock, count, showSpaces } from "../ui/format.js";
import { lettersPerPage } from "./api.js";
import { payload } from "./payload.js";

/** @import { DeadLetter } from "./api.js" */
/** @typedef {(action: "redrive" | "purge", letter: DeadLetter) => void} Act */

/** Beyond this many, the first of the letters that have gone give up their places. */
const mostGone = 50;

/**
 * A page of dead letters. One that stays keeps its element, and with it the focus and any selection.
 * One that goes stays in its place, greyed out, so that the others do not move.
 */
export class Letters {
  element = h("ol", { class: "letters", "aria-label": "Dead letters" });
  /** @type {Map<number, { element: HTMLElement, death: string | undefined }>} By seq. One that has gone has no death. */
  #items = new Map();
  #act;

  /** @param {Act} act */
  constructor(act) {
    this.#act = act;
  }

  clear() {
    this.#items.clear();
    this.element.replaceChildren();
  }

  /** @param {DeadLetter[]} letters */
  show(letters) {
    const listed = new Set(letters.map(({ message }) => message.seq));
    const last = Math.max(0, ...listed);
    const gone = [...this.#items.keys()].filter((seq) => !listed.has(seq));
    // Those that a full page has pushed on to the next are still dead.
    const pushedOn = (/** @type {number} */ seq) => letters.length === lettersPerPage && seq > last;
    gone.forEach((seq, i) => (pushedOn(seq) || i < gone.length - mostGone ? this.#remove(seq) : this.strike(seq, "Gone")));
    for (const letter of letters) this.#put(letter);
  }

  /**
   * Greys out a letter, and says in place of its buttons what became of it.
   * @param {number} seq
   * @param {string} fate
   */
  strike(seq, fate) {
    const item = this.#items.get(seq);
    if (!item || (!item.death && fate === "Gone")) return;
    const { element } = item;
    item.death = undefined;
    element.role = "note";
    element.tabIndex = -1;
    if (element.contains(document.activeElement)) element.focus({ preventScroll: true });
    setAttribute(element, "data-fate", fate);
  }

  /** @param {number} seq */
  #remove(seq) {
    this.#items.get(seq)?.element.remove();
    this.#items.delete(seq);
  }

  /** @param {DeadLetter} letter */
  #put(letter) {
    const { seq } = letter.message;
    const death = `${letter.message_id} ${letter.time}`; // a redriven message can die again
    if (this.#items.get(seq)?.death === death) return;
    const element = this.#item(letter);
    const next = Math.min(...[...this.#items.keys()].filter((other) => other >= seq));
    this.element.insertBefore(element, this.#items.get(next)?.element ?? null);
    this.#remove(seq);
    this.#items.set(seq, { element, death });
  }

  /** @param {DeadLetter} letter */
  #item(letter) {
    const { message, attempts, reason, error, time } = letter;
    const button = (/** @type {"redrive" | "purge"} */ action, /** @type {string} */ text) =>
      h("button", { class: "button small", "aria-label": `${text} seq ${message.seq}`, onclick: () => this.#act(action, letter) }, text);
    return h(
      "li",
      {},
      h("div", { class: "line" }, h("strong", { class: "mono" }, showSpaces(message.subject)), h("span", { class: "badge", "data-tone": "warning" }, reason.replace("_", " "))),
      h("p", { class: "problem" }, error),
      h("pre", { class: "code" }, payload(message)),
      new EnvelopeView(message).element,
      h("div", { class: "line" }, h("small", { class: "muted" }, `Seq ${message.seq} · ${count(attempts, "attempt")} · ${clock(time)}`), button("redrive", "Redrive"), button("purge", "Purge")),
    );
  }
}
