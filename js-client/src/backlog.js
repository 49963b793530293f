/** Runs steps in order. A step runs at once, unless one before it has returned a promise that is pending. */
export class Backlog {
  /** The sum of the sizes of the steps that have not finished. */
  size = 0;
  /** @type {Set<{ step: () => unknown, size: number }>} */
  #queue = new Set();
  #running = false;

  /**
   * @param {() => unknown} step It must neither throw nor reject.
   * @param {number} [size]
   */
  add(step, size = 0) {
    this.#queue.add({ step, size });
    this.size += size;
    if (!this.#running) this.#run();
  }

  clear() {
    this.#queue.clear();
  }

  async #run() {
    this.#running = true;
    for (const entry of this.#queue) {
      this.#queue.delete(entry);
      const result = entry.step();
      if (result instanceof Promise) await result;
      this.size -= entry.size;
    }
    this.#running = false;
  }
}
