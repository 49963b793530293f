import { token } from "../token.js";
import { h, setText } from "../ui/dom.js";
import { state, StateSlot } from "../ui/state.js";
import { ask } from "./ask.js";
import { poll } from "./poll.js";
import { failureState, needsAdmin, staleNotice } from "./states.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Answer } from "./ask.js" */

/**
 * @template Body
 * @typedef {object} CardOptions
 * @property {string} kind Its class, whose style hides the content while a state stands in for it.
 * @property {HTMLElement} heading
 * @property {() => string} path An admin's route, relative to the server.
 * @property {string} expects A field of its answer.
 * @property {string} things What it lists, such as "nodes".
 * @property {(body: Body) => void} draw Brings the content up to date.
 */

/**
 * Makes a card that follows one route until the page is left. While the server is out of reach, the last content stays.
 * @template Body
 * @param {PageContext} context
 * @param {CardOptions<Body>} options
 * @param {...HTMLElement} content
 * @returns {{ element: HTMLElement, refresh: () => void }} `refresh` asks at once, as when the path has changed.
 */
export function liveCard({ client, signal, askForToken }, { kind, heading, path, expects, things, draw }, ...content) {
  const header = h("header", {}, heading, h("span", { class: "muted" }, "Updated every second"));
  const notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  const slot = new StateSlot();
  const card = h("section", { class: `card ${kind}` }, header, notice, slot.element, ...content);
  let heardAt = 0;

  /** @param {Answer<Body>} answer */
  function show(answer) {
    if (answer.kind === "answered") {
      heardAt = Date.now();
      draw(answer.body);
    }
    const stale = answer.kind === "offline" && heardAt > 0;
    card.classList.toggle("stale", stale);
    setText(notice, stale ? staleNotice(heardAt) : "");
    slot.show(stale || answer.kind === "answered" ? undefined : failureState(answer, things, askForToken));
  }

  let refresh = () => {};
  if (token.get()) {
    slot.show(state("loading", "Loading", ""));
    refresh = poll(() => ask(path(), { expects, signal }), show, { client, signal });
  } else {
    slot.show(needsAdmin(askForToken));
  }
  return { element: card, refresh };
}
