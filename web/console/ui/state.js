import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from "./dom.js" */

const looks = /** @type {const} */ ({
  loading: ["spinner", "quiet"],
  empty: ["empty", "good"],
  denied: ["lock", "warning"],
  offline: ["offline", "warning"],
  failed: ["alert", "danger"],
});

/**
 * Makes what stands in for content that is not there: why, and what to do about it.
 * @param {keyof typeof looks} kind
 * @param {string} title
 * @param {string} explanation
 * @param {...Child} remedies
 */
export function state(kind, title, explanation, ...remedies) {
  const [name, tone] = looks[kind];
  return h("div", { class: "state", role: "status", "data-tone": tone }, icon(name), h("h2", {}, title), h("p", {}, explanation), ...remedies);
}

/** A place for a state. One that says the same as the last does not replace it, so its button keeps the focus. */
export class StateSlot {
  element = h("div", { class: "slot" });

  /** @param {HTMLElement | undefined} next */
  show(next) {
    if (!next) this.element.replaceChildren();
    else if (!next.isEqualNode(this.element.firstChild)) this.element.replaceChildren(next);
  }
}

/**
 * Turns one of the server's messages, which are clauses, into a sentence.
 * @param {unknown} error
 */
export function explain(error) {
  const message = error instanceof Error ? error.message : String(error);
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}
