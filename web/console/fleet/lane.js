import { h, setAttribute, setText } from "../ui/dom.js";

/** @import { Tile } from "../ui/tile.js" */

/** One half of the demo: a QoS, what it shows, and what a break does to it. */
export class Lane {
  #headline = h("strong");
  #detail = h("span");
  #verdict = h("p", { class: "verdict", role: "status" }, this.#headline, this.#detail);

  /** @param {{ title: string, qos: string, pattern: string, stage: Element, tiles: Tile[] }} parts */
  constructor({ title, qos, pattern, stage, tiles }) {
    this.element = h(
      "section",
      { class: "card lane", "data-tone": qos, "aria-label": title },
      h("header", {}, h("h2", {}, title), h("span", { class: "badge" }, qos), h("code", { class: "muted clip" }, pattern)),
      this.#verdict,
      h("div", { class: "stage" }, stage),
      h("div", { class: "tiles" }, ...tiles.map((tile) => tile.element)),
    );
  }

  /**
   * @param {string} headline
   * @param {string} detail
   * @param {"promise" | "warning" | "result"} kind
   */
  say(headline, detail, kind) {
    setText(this.#headline, headline);
    setText(this.#detail, detail);
    setAttribute(this.#verdict, "data-tone", kind === "warning" ? "warning" : undefined);
    this.#verdict.classList.toggle("loud", kind === "result");
  }
}
