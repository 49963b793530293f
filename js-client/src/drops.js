/**
 * Messages that a consumer has dropped, because it was full or they were too old.
 * @typedef {object} Dropped
 * @property {number} count How many this worker has not been told of before.
 * @property {number} total How many the consumer has ever dropped.
 */

/**
 * Works out which drops are news to one worker. The server sends each notice once, so a broken link can lose
 * it. The total at the next join shows that, but also counts drops whose notice is still to come.
 */
export class Drops {
  /** The total as last heard. The first join has none to compare with. */
  #total = Infinity;
  /** The total up to which a join has accounted for the drops. */
  #accounted = 0;

  /**
   * @param {number} total
   * @returns {Dropped}
   */
  joined(total) {
    const count = Math.max(0, total - this.#total);
    if (count) this.#accounted = total;
    else if (total < this.#total) this.#accounted = 0; // the consumer is a new one, or restored
    this.#total = total;
    return { count, total };
  }

  /**
   * @param {number} count
   * @param {number} total
   * @returns {Dropped}
   */
  noticed(count, total) {
    this.#total = Math.max(this.#total, total);
    return { count: Math.max(0, Math.min(count, total - this.#accounted)), total };
  }
}
