import { Chart } from "../ui/chart.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { clock, rounded } from "../ui/format.js";

/** @import { Point, Range } from "../ui/chart.js" */
/** @typedef {{ time: number, fields: Map<string, number> }} Sample */

/** Plots one numeric field, and offers the others. */
export class Plot {
  /** @type {Sample[]} */
  #samples = [];
  /** @type {string[]} */
  #names = [];
  #chosen = "";
  #chart = new Chart();
  #buttons = h("div", { class: "fields", role: "group", "aria-label": "Field to plot" });
  #labels = { high: h("span"), low: h("span"), from: h("span"), scale: h("span"), to: h("span") };

  element = h(
    "figure",
    { class: "plot", "data-tone": "good", hidden: "" },
    this.#buttons,
    h("div", { class: "range" }, this.#labels.high, this.#labels.low),
    this.#chart.element,
    h("div", { class: "span" }, this.#labels.from, this.#labels.scale, this.#labels.to),
  );

  /** @param {Sample[]} samples Newest first. The newest with any numbers decides which fields are offered. */
  show(samples) {
    this.#samples = samples;
    const names = [...(samples.find(({ fields }) => fields.size > 0)?.fields.keys() ?? [])];
    this.element.hidden = names.length === 0;
    if (names.length === 0) return;
    if (String(names) !== String(this.#names)) this.#offer(names);
    this.#draw(names.includes(this.#chosen) ? this.#chosen : names[0]);
  }

  /** @param {string[]} names */
  #offer(names) {
    this.#names = names;
    const button = (/** @type {string} */ name) => h("button", { class: "mono clip", onclick: () => this.#draw((this.#chosen = name)) }, name);
    this.#buttons.replaceChildren(...names.map(button));
  }

  /** @param {string} name */
  #draw(name) {
    for (const button of this.#buttons.children) setAttribute(button, "aria-pressed", button.textContent === name);

    const samples = this.#samples.filter(({ fields }) => fields.has(name)).reverse();
    const times = samples.map(({ time }) => time);
    const byTime = spreadOut(times);
    /** @type {Point[]} */
    const points = samples.map(({ time, fields }, i) => [byTime ? time : i, fields.get(name)]);
    const [low, high] = extent(points.map(([, value]) => value ?? 0));
    /** @type {Range} */
    const y = low < high ? [low, high] : [low - 1, high + 1];
    this.#chart.draw(points, { x: extent(points.map(([x]) => x)), y });

    setText(this.#labels.low, rounded(y[0]));
    setText(this.#labels.high, rounded(y[1]));
    setText(this.#labels.from, clock(times[0]));
    setText(this.#labels.scale, byTime ? "by time" : "in order");
    setText(this.#labels.to, clock(times[times.length - 1]));
  }
}

/**
 * Reports whether an axis of time gives each message room. Those of a batch or a burst would hide each other on it.
 * @param {number[]} times Oldest first.
 */
function spreadOut(times) {
  const meanGap = (times[times.length - 1] - times[0]) / (times.length - 1);
  return meanGap > 0 && times.every((time, i) => i === 0 || time - times[i - 1] >= meanGap / 10);
}

/**
 * @param {number[]} values
 * @returns {Range}
 */
function extent(values) {
  return [Math.min(...values), Math.max(...values)];
}
