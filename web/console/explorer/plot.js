import { Chart } from "../ui/chart.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { clock, rounded } from "../ui/format.js";
import { fieldsToOffer, numberAt } from "./fields.js";

/** @import { Point, Range } from "../ui/chart.js" */
/** @typedef {{ time: number, data?: unknown, fields: Map<string, number> }} Sample */

/** Plots one numeric field, and offers the others. */
export class Plot {
  /** @type {string[]} */
  #names = [];
  #choose;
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

  /** @param {(name: string, byDefault: boolean) => void} choose Leads to a `show` of that field. */
  constructor(choose) {
    this.#choose = choose;
  }

  /**
   * @param {readonly Sample[]} samples Newest first.
   * @param {string | undefined} chosen Without one it chooses the first, which then stays like any other.
   */
  show(samples, chosen) {
    const names = fieldsToOffer(samples, chosen, this.#names);
    this.element.hidden = names.length === 0;
    if (String(names) !== String(this.#names)) this.#offer(names);
    if (chosen) this.#draw(samples, chosen);
    else if (names.length > 0) this.#choose(names[0], true);
  }

  /**
   * Leaves alone the buttons that stay, one of which may have the focus.
   * @param {string[]} names Those that stay come first.
   */
  #offer(names) {
    const button = (/** @type {string} */ name) => h("button", { class: "mono clip", onclick: () => this.#choose(name, false) }, name);
    for (const old of [...this.#buttons.children]) if (!names.includes(old.textContent)) old.remove();
    this.#buttons.append(...names.filter((name) => !this.#names.includes(name)).map(button));
    this.#names = names;
  }

  /**
   * @param {readonly Sample[]} all
   * @param {string} name
   */
  #draw(all, name) {
    for (const button of this.#buttons.children) setAttribute(button, "aria-pressed", button.textContent === name);

    const samples = all.filter((sample) => numberAt(sample, name) !== undefined).reverse();
    if (samples.length === 0) return this.#drawNothing();
    const times = samples.map(({ time }) => time);
    const byTime = spreadOut(times);
    /** @type {Point[]} */
    const points = samples.map((sample, i) => [byTime ? sample.time : i, numberAt(sample, name)]);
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

  #drawNothing() {
    this.#chart.draw([], { x: [0, 1], y: [0, 1] });
    for (const label of Object.values(this.#labels)) setText(label, label === this.#labels.scale ? "No message on this page has that number" : "");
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
