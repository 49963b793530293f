/** Runs the tasks of each key one at a time, in the order of the calls. */
export class Turns {
  /** @type {Map<unknown, Promise<unknown>>} The end of each key's last task, while it has one. */
  #last = new Map();

  /**
   * @template T
   * @param {unknown} key
   * @param {() => Promise<T>} task
   */
  take(key, task) {
    const result = Promise.resolve(this.#last.get(key)).then(task);
    const leave = () => this.#last.get(key) === ended && this.#last.delete(key);
    /** @type {Promise<unknown>} */
    const ended = result.then(leave, leave);
    this.#last.set(key, ended);
    return result;
  }
}
