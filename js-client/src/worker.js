/** @import { Connection } from "./connection.js" */
/** @import { Handler, ProcessedStore } from "./handling.js" */
import { encodeDraft } from "./draft.js";
import { callSafely, closedError, failed, TidegateError } from "./error.js";
import { toMessage } from "./message.js";
import { checkOptions, demand } from "./options.js";

/**
 * @typedef {{ state: "waiting" | "live" | "draining" }
 *   | { state: "denied", error: TidegateError }
 *   | { state: "closed", error?: TidegateError }} WorkerStatus
 */

/**
 * @typedef {object} ConsumeOptions
 * @property {number} [concurrency] The most handlers that run at once. Default 1.
 * @property {ProcessedStore} [processed] A message that it has is acknowledged without the handler.
 * @property {(status: WorkerStatus) => void} [onStatus]
 * @property {AbortSignal} [signal] Does what `close` does.
 */

/**
 * What the modules that load later need of those that are here. Were they to import it, a
 * bundler would split it off as a third file, which every page would have to fetch.
 */
const core = { encodeDraft, closedError, toMessage, TidegateError };

/** @typedef {typeof core} Core */

/** A worker as the application holds it. The code that does the work loads when the first is made. */
export class Worker {
  /** @type {WorkerStatus} */
  status = { state: "waiting" };

  #closing = new AbortController();
  #done;

  /**
   * @param {Connection} connection
   * @param {string} name
   * @param {Handler} handler
   * @param {ConsumeOptions} options
   */
  constructor(connection, name, handler, options) {
    checkOptions(options, ["concurrency", "processed", "onStatus", "signal"]);
    const { concurrency = 1, processed, onStatus, signal } = options;
    demand(typeof handler === "function", "the handler must be a function, and come before the options");
    demand(Number.isInteger(concurrency) && concurrency > 0, '"concurrency" must be a whole number above 0');
    demand(!processed || (!!processed.has && !!processed.add), '"processed" must be like a Set');

    const tell = (/** @type {WorkerStatus} */ status) => void callSafely(onStatus, (this.status = status), connection.report);
    const terms = { name, handler, concurrency, processed, tell, signals: [signal, this.#closing.signal], status: connection.status };
    this.#done = import("./shift.js").then(
      ({ Shift }) => new Shift(core, connection, terms).done,
      (cause) => {
        const error = failed("load_failed", "the import", cause);
        tell({ state: "closed", error });
        connection.report(error);
      },
    );
  }

  /**
   * Starts nothing new, finishes and confirms what is under way, and then leaves. It never rejects.
   * @returns {Promise<void>}
   */
  close() {
    this.#closing.abort();
    return this.#done;
  }
}
