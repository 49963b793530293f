/** @import { Report } from "./error.js" */
import { Listeners } from "./listeners.js";

/** Changes gather for about one frame of a screen before listeners hear of them. */
const NOTIFY_DELAY_MS = 16;

/** Tells a view's listeners which subjects have changed. */
export class Changes {
  /** @type {Listeners<ReadonlySet<string>>} */
  #listeners;
  /** @type {Set<string> | undefined} Set while a notification is due. */
  #subjects;

  /** @param {Report} report */
  constructor(report) {
    this.#listeners = new Listeners(report);
  }

  /**
   * Until a call of `listener` has succeeded, the next ones have its subjects too.
   * @param {(changed: ReadonlySet<string>) => unknown} listener
   */
  watch(listener) {
    let unhandled = new Set();
    return this.#listeners.add(async (changed) => {
      const subjects = new Set([...unhandled, ...changed]);
      unhandled = subjects;
      await listener(subjects);
      if (unhandled === subjects) unhandled = new Set();
    });
  }

  /** @param {string} [subject] Left out for a change of anything else. */
  add(subject) {
    if (!this.#subjects) {
      const subjects = new Set();
      this.#subjects = subjects;
      setTimeout(() => {
        this.#subjects = undefined;
        this.#listeners.notify(() => subjects);
      }, NOTIFY_DELAY_MS);
    }
    if (subject) this.#subjects.add(subject);
  }
}
