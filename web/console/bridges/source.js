import { h, setAttribute, setText } from "../ui/dom.js";
import { integer } from "../ui/format.js";
import { tile } from "../ui/tile.js";

/**
 * The data of `/$bridges/{name}/state`.
 * @typedef {object} SourceState
 * @property {string} type
 * @property {string} node
 * @property {string} state
 * @property {string} [error]
 * @property {number} lag Negative if the broker does not tell.
 * @property {number} published
 * @property {number} skipped
 */

/** @type {Record<string, string | undefined>} */
const tones = { connected: "good", connecting: "warning", failing: "danger" };

/** @param {string} subject One below `/$bridges`. */
export const bridgeOf = (subject) => subject.split("/")[2];

/**
 * Makes the card of one bridge. It is changed in place, so that text can be selected while it is live.
 * @param {string} name
 */
export function sourceCard(name) {
  const badge = h("span", { class: "badge" });
  const about = h("p", { class: "muted about" });
  const problem = h("p", { class: "notice", "data-tone": "danger" });
  const [lag, published, skipped] = [h("strong"), h("strong"), h("strong")];
  const element = h(
    "section",
    { class: "card source", "aria-label": name },
    h("header", {}, h("h2", { class: "mono" }, name), badge),
    about,
    h("div", { class: "tiles" }, tile("Lag", lag), tile("Published", published), tile("Skipped", skipped)),
    problem,
  );

  /** @param {SourceState} source */
  function show(source) {
    setText(badge, source.state);
    setAttribute(badge, "data-tone", tones[source.state] ?? "quiet");
    setText(about, `${source.type} · read by node ${source.node}`);
    setText(lag, source.lag < 0 ? "unknown" : integer(source.lag));
    setAttribute(lag, "data-tone", source.lag < 0 ? "quiet" : undefined);
    setText(published, integer(source.published));
    setText(skipped, integer(source.skipped));
    setAttribute(skipped, "data-tone", source.skipped ? "warning" : undefined);
    setText(problem, source.error ?? "");
  }
  return { element, show };
}
