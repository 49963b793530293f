import { h, setAttribute, setText } from "./dom.js";

const goodNewsMs = 6000;

/** Says what came of an action. It floats over the page, so that it moves nothing, and a click puts it away. */
export class Receipt {
  element = h("p", { class: "notice receipt", role: "status", onclick: () => this.clear() });
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {"good" | "warning" | "danger"} tone Only good news goes by itself.
   * @param {string} text
   * @param {HTMLElement} [link] Where to go on. It keeps the receipt from going by itself.
   */
  tell(tone, text, link) {
    clearTimeout(this.#timer);
    setAttribute(this.element, "data-tone", tone);
    setText(this.element, text);
    if (link) this.element.append(" ", link);
    else if (tone === "good") this.#timer = setTimeout(() => this.clear(), goodNewsMs);
  }

  clear() {
    setText(this.element, "");
  }
}
