/** @import { Connection } from "./connection.js" */
/** @import { Dropped } from "./drops.js" */
/** @import { TidegateError } from "./error.js" */
/** @import { Handler, ProcessedStore } from "./handler.js" */
/** @import { Outbox } from "./outbox.js" */
import { forWorkers } from "./core.js";
import { callSafely, finalStatus, loadFailed } from "./error.js";
import { assertOption, checkOptions } from "./options.js";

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
 * @property {(dropped: Dropped) => void} [onDropped] Hears of messages that the consumer has dropped.
 * @property {AbortSignal} [signal] Does what `close` does.
 */

/** A worker as the application holds it. The code that does the work loads when the first is made. */
export class Worker {
  /** @type {WorkerStatus} */
  status = { state: "waiting" };

  #closing = new AbortController();
  #done;

  /**
   * @param {Connection} connection
   * @param {Outbox} outbox
   * @param {string} name
   * @param {Handler} handler
   * @param {ConsumeOptions} options
   */
  constructor(connection, outbox, name, handler, options) {
    checkOptions(options, ["concurrency", "processed", "onDropped", "onStatus", "signal"]);
    const { concurrency = 1, processed, onStatus } = options;
    assertOption(typeof handler === "function", "the handler must be a function, and come before the options");
    assertOption(Number.isInteger(concurrency) && concurrency > 0, '"concurrency" must be a whole number above 0');
    assertOption(!processed || (!!processed.has && !!processed.add), '"processed" must be like a Set');

    const announce = (/** @type {WorkerStatus} */ status) => {
      this.status = status;
      callSafely(onStatus, status, connection.report);
    };
    const settings = { ...options, concurrency, onStatus: announce, name, handler, outbox, status: connection.status };
    this.#done = import("./worker-session.js").catch(loadFailed).then(
      ({ WorkerSession }) => new WorkerSession(forWorkers, connection, settings, this.#closing.signal).done,
      (error) => {
        announce(finalStatus(error));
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
