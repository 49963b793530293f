import { liveCard } from "../admin/card.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { Tile } from "../ui/tile.js";
import { groups, toneFor } from "./figures.js";
import { healthCard } from "./health.js";

/** @import { Page, PageContext } from "../pages.js" */
/** @import { Point } from "../ui/chart.js" */
/** @import { Figure, Stats } from "./figures.js" */
/** @import { Health } from "./health.js" */

/** @type {Page} */
export const page = { name: "overview", title: "Overview", open };

/** The charts widen with the samples, from the first to the second. */
const [shortestMs, longestMs] = [15_000, 180_000];

/** Between samples that are further apart, the server was away or the tab hidden. */
const longestGapMs = 5000;

/**
 * Returns a figure's line, which is broken where nothing was measured.
 * @param {Figure} figure
 * @param {Stats[]} samples
 * @returns {Point[]}
 */
function pointsOf(figure, samples) {
  return samples.flatMap((sample, i) => {
    const before = i > 0 && sample.time - samples[i - 1].time <= longestGapMs ? samples[i - 1] : undefined;
    /** @type {Point} */
    const point = [sample.time, figure.read(sample, before)];
    return before ? [point] : [[sample.time, undefined], point];
  });
}

/** @param {PageContext} context */
function open(context) {
  const figures = h("div", { class: "figures" });
  /** @type {[Figure, Tile][]} */
  const tiles = [];
  for (const [heading, group] of Object.entries(groups)) {
    const row = h("div", { class: "tiles" });
    for (const figure of group) {
      const tile = new Tile(figure.label, "");
      tile.element.append(h("p", { class: "muted meaning" }, figure.about));
      tiles.push([figure, tile]);
      row.append(tile.element);
    }
    figures.append(h("h3", {}, heading), row);
  }

  /** @type {Stats[]} Oldest first. */
  let samples = [];
  /** @type {Health | undefined} */
  let health;

  /** @param {Stats} now */
  function draw(now) {
    samples = [...samples.filter(({ time }) => time >= now.time - longestMs && time < now.time), now];
    paint();
  }

  function paint() {
    const now = samples.at(-1);
    if (!now) return;
    const from = Math.min(samples[0].time, now.time - shortestMs);
    for (const [figure, tile] of tiles) {
      const points = pointsOf(figure, samples);
      const latest = points[points.length - 1][1];
      const [text, unit] = latest === undefined ? ["–", ""] : figure.show(latest);
      tile.show(text, points, { x: [from, now.time] }, unit);
      setAttribute(tile.element, "data-tone", toneFor(figure, latest, health));
    }
  }

  const heading = h("h2", {}, "This node");
  const card = liveCard(context, { kind: "overview", heading, path: () => "v1/admin/stats", expects: "time", things: "figures", draw }, figures);
  const { element, vitals } = healthCard(context, (latest) => {
    health = latest;
    setText(heading, latest.nodes.length > 1 ? `This node, ${latest.node}` : "This node");
    paint();
  });
  return {
    content: [h("h1", { class: "unseen" }, "Overview"), element, card.element],
    follow: (/** @type {URLSearchParams} */ params) => vitals.mark(params.get("node") ?? ""),
  };
}
