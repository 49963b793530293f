import { ask } from "../admin/ask.js";
import { poll } from "../admin/poll.js";
import { failureState, needsAdmin, staleNotice } from "../admin/states.js";
import { token } from "../token.js";
import { Tile } from "../ui/chart.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { state, StateSlot } from "../ui/state.js";
import { groups } from "./figures.js";

/** @import { Answer } from "../admin/ask.js" */
/** @import { Page, PageContext } from "../pages.js" */
/** @import { Point } from "../ui/chart.js" */
/** @import { Figure, Stats } from "./figures.js" */

/** @type {Page} */
export const page = { name: "overview", title: "Overview", open };

/** The charts widen with the samples, from the first to the second. */
const [shortestMs, longestMs] = [15_000, 180_000];

/** @param {PageContext} context */
function open({ signal, askForToken }) {
  const header = h("header", {}, h("h2", {}, "This node"), h("span", { class: "muted" }, "Updated every second"));
  const notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  const slot = new StateSlot();
  const figures = h("div", { class: "figures" });
  const card = h("section", { class: "card overview" }, header, notice, slot.element, figures);

  /** @type {[Figure, Tile][]} */
  const tiles = [];
  for (const [heading, group] of Object.entries(groups)) {
    const row = h("div", { class: "tiles" });
    for (const figure of group) {
      const tile = new Tile(figure.label, "");
      tiles.push([figure, tile]);
      row.append(tile.element);
    }
    figures.append(h("h3", {}, heading), row);
  }

  /** @type {Stats[]} Oldest first. */
  let samples = [];
  let heardAt = 0;

  /** @param {Stats} now */
  function draw(now) {
    samples = [...samples.filter(({ time }) => time >= now.time - longestMs && time < now.time), now];
    const from = Math.min(samples[0].time, now.time - shortestMs);
    for (const [figure, tile] of tiles) {
      const points = samples.map((sample, i) => /** @type {Point} */ ([sample.time, figure.read(sample, samples[i - 1])]));
      const latest = points[points.length - 1][1];
      const [text, unit] = latest === undefined ? ["–", ""] : figure.show(latest);
      tile.show(text, points, { x: [from, now.time] }, unit);
      setAttribute(tile.element, "data-tone", figure.trouble && latest ? "warning" : "good");
    }
  }

  /** @param {Answer<Stats>} answer */
  function show(answer) {
    if (answer.kind === "answered") {
      heardAt = Date.now();
      draw(answer.body);
    }
    const stale = answer.kind === "offline" && heardAt > 0;
    card.classList.toggle("stale", stale);
    setText(notice, stale ? staleNotice(heardAt) : "");
    slot.show(stale || answer.kind === "answered" ? undefined : failureState(answer, "figures", askForToken));
  }

  if (token.get()) {
    slot.show(state("loading", "Loading", ""));
    poll(() => ask("v1/admin/stats", { expects: "connections", signal }), show, signal);
  } else {
    slot.show(needsAdmin(askForToken));
  }
  return { content: [h("h1", { class: "unseen" }, "Overview"), card] };
}
