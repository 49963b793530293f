import { Chart } from "./chart.js";
import { h, setText } from "./dom.js";

/** @import { Point, Range } from "./chart.js" */

/**
 * Makes a figure under its caption.
 * @param {string} caption
 * @param {HTMLElement} value
 */
export function tile(caption, value, classes = "") {
  return h("figure", { class: `tile ${classes}` }, h("figcaption", {}, caption), value);
}

/** A figure with a sparkline under it. */
export class Tile {
  #value = h("strong");
  #unit = h("small");
  #chart = new Chart();

  /**
   * @param {string} label
   * @param {string} unit
   */
  constructor(label, unit) {
    setText(this.#unit, unit);
    this.element = h("figure", { class: "tile" }, h("figcaption", { class: "clip" }, label), this.#value, this.#unit, this.#chart.element);
  }

  /**
   * @param {string} value
   * @param {Point[]} points None is below zero.
   * @param {{ x: Range, bands?: Range[] }} frame
   * @param {string} [unit] In place of the one that it has.
   */
  show(value, points, frame, unit) {
    if (unit !== undefined) setText(this.#unit, unit);
    setText(this.#value, value);
    this.#chart.draw(points, { ...frame, y: [0, 1.1 * Math.max(1, ...points.map(([, y]) => y ?? 0))] });
  }
}
