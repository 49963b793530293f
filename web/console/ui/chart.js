import { setAttribute, svg } from "./dom.js";

/** @typedef {[x: number, y: number | undefined]} Point A point without a y breaks the line. */
/** @typedef {[from: number, to: number]} Range */

const size = 100;

/** A line chart that stretches to its box, in the tone of its surroundings. */
export class Chart {
  #bands = svg("path", { class: "band" });
  #area = svg("path", { class: "area" });
  #stroke = svg("path", { class: "stroke" });

  element = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${size} ${size}`, preserveAspectRatio: "none", "aria-hidden": true },
    this.#bands,
    svg("path", { class: "axis", d: `M0 ${size}H${size}` }),
    this.#area,
    this.#stroke,
  );

  /**
   * @param {Point[]} points
   * @param {{ x: Range, y: Range, bands?: Range[] }} frame Bands are stretches of x to shade.
   */
  draw(points, { x, y, bands = [] }) {
    /** @type {[number, number][][]} */
    const runs = [[]];
    for (const [px, py] of points) {
      if (py === undefined) runs.push([]);
      else runs[runs.length - 1].push([place(px, x), size - place(py, y)]);
    }
    const lines = runs.filter((run) => run.length > 0);
    // "h0" makes a lone point show as a dot.
    setAttribute(this.#stroke, "d", lines.map((run) => `M${run.join(" ")}h0`).join(""));
    setAttribute(this.#area, "d", lines.map((run) => `M${run[0][0]},${size} ${run.join(" ")}V${size}z`).join(""));
    setAttribute(this.#bands, "d", bands.map(([from, to]) => `M${place(from, x)} 0H${place(to, x)}V${size}H${place(from, x)}z`).join(""));
  }
}

/**
 * @param {number} value
 * @param {Range} range
 */
function place(value, [from, to]) {
  const share = (value / 2 - from / 2) / (to / 2 - from / 2); // halves, whose difference cannot overflow
  return Number.isNaN(share) ? size / 2 : Math.round(Math.max(0, Math.min(share, 1)) * size * 100) / 100;
}
