/** @import { Point, Range } from "../ui/chart.js" */

export const keptSeconds = 40;

/** @param {number} time */
const secondOf = (time) => Math.floor(time / 1000);

/**
 * The stretch of time that sparklines show. It ends a second ago, since the current second is incomplete.
 * @param {number} now
 * @returns {Range}
 */
export const recent = (now) => [(secondOf(now) - keptSeconds) * 1000, (secondOf(now) - 1) * 1000];

/** Values of the recent past, filed under the second in which they were published, however late they come. */
export class Timeline {
  /** @type {Map<number, { sum: number, count: number }>} */
  #seconds = new Map();

  /**
   * @param {number} time
   * @param {number} value
   */
  add(time, value = 1) {
    const second = secondOf(time);
    const { sum, count } = this.#seconds.get(second) ?? { sum: 0, count: 0 };
    this.#seconds.set(second, { sum: sum + value, count: count + 1 });
    if (count > 0) return;
    for (const old of this.#seconds.keys()) if (old < second - keptSeconds) this.#seconds.delete(old);
  }

  /**
   * Returns each second's mean, with gaps where nothing came.
   * @param {Range} range
   * @returns {Point[]}
   */
  means(range) {
    return this.#each(range).map(({ time, sum, count }) => [time, count > 0 ? sum / count : undefined]);
  }

  /**
   * Returns how many values each second has, with gaps where nothing came.
   * @param {Range} range
   * @returns {Point[]}
   */
  counts(range) {
    return this.#each(range).map(({ time, count }) => [time, count || undefined]);
  }

  /**
   * Returns the running total.
   * @param {Range} range
   * @returns {Point[]}
   */
  totals(range) {
    let total = 0;
    return this.#each(range).map(({ time, sum }) => [time, (total += sum)]);
  }

  /** @param {Range} range */
  #each([from, to]) {
    const seconds = [];
    for (let time = from; time <= to; time += 1000) seconds.push({ time, sum: 0, count: 0, ...this.#seconds.get(secondOf(time)) });
    return seconds;
  }
}
