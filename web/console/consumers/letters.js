import { h } from "../ui/dom.js";
import { clock, count, indent, shorten } from "../ui/format.js";

/** @import { DeadLetter } from "./api.js" */
/** @typedef {(action: "redrive" | "purge", letter: DeadLetter) => void} Act */

const mostCharacters = 10_000;

/** A page of dead letters. One that stays keeps its element, and with it the focus and any selection. */
export class Letters {
  element = h("ol", { class: "letters", "aria-label": "Dead letters" });
  /** @type {Map<string, HTMLElement>} */
  #items = new Map();
  #act;

  /** @param {Act} act */
  constructor(act) {
    this.#act = act;
  }

  /** @param {DeadLetter[]} letters */
  show(letters) {
    const before = this.#items;
    this.#items = new Map();
    for (const letter of letters) {
      const key = `${letter.message_id} ${letter.time}`; // a redriven message can die again
      this.#items.set(key, before.get(key) ?? this.#item(letter));
    }
    for (const [key, item] of before) if (!this.#items.has(key)) item.remove();
    [...this.#items.values()].forEach((item, i) => {
      if (!item.parentNode) this.element.insertBefore(item, this.element.children[i] ?? null);
    });
  }

  /** @param {DeadLetter} letter */
  #item(letter) {
    const { message, attempts, reason, error, time } = letter;
    const button = (/** @type {"redrive" | "purge"} */ action, /** @type {string} */ text) =>
      h("button", { class: "button small", "aria-label": `${text} seq ${message.seq}`, onclick: () => this.#act(action, letter) }, text);
    return h(
      "li",
      {},
      h("div", { class: "line" }, h("strong", { class: "mono" }, message.subject), h("span", { class: "badge", "data-tone": "warning" }, reason.replace("_", " "))),
      h("p", { class: "problem" }, error),
      h("pre", { class: "code" }, payload(message)),
      h("div", { class: "line" }, h("small", { class: "muted" }, `Seq ${message.seq} · ${count(attempts, "attempt")} · ${clock(time)}`), button("redrive", "Redrive"), button("purge", "Purge")),
    );
  }
}

/** @param {DeadLetter["message"]} message */
function payload({ raw, data_base64: base64 }) {
  if (raw === undefined) return "deleted";
  if (base64 !== undefined) return `Bytes in base64: ${shorten(raw, mostCharacters)}`;
  return shorten(raw.length > 60 ? indent(raw) : raw, mostCharacters);
}
