// The first of the modules that load at the first `consume`. They import only types from the others; see core.js.

/** @import { Connection, ConnectionStatus } from "./connection.js" */
/** @import { forWorkers } from "./core.js" */
/** @import { Dropped } from "./drops.js" */
/** @import { TidegateError } from "./error.js" */
/** @import { Consumed, Handler, ProcessedStore } from "./handler.js" */
/** @import { Receiver } from "./link.js" */
/** @import { Outbox } from "./outbox.js" */
/** @import { WorkerStatus } from "./worker.js" */
import { Drops } from "./drops.js";
import { Jobs } from "./jobs.js";

/**
 * @typedef {object} WorkerSettings
 * @property {string} name
 * @property {Handler} handler
 * @property {Outbox} outbox Hears of what acks publish.
 * @property {number} concurrency
 * @property {ProcessedStore} [processed]
 * @property {(dropped: Dropped) => void} [onDropped]
 * @property {AbortSignal} [signal] The application's, which starts the drain.
 * @property {(status: WorkerStatus) => void} onStatus
 * @property {ConnectionStatus} status The connection's, when `consume` was called.
 */

/** @param {typeof forWorkers} list */
function toCore([TidegateError, callSafely, closedError, createChannel, encodeDraft, finalStatus, retryDelay, toMessage]) {
  return { TidegateError, callSafely, closedError, createChannel, encodeDraft, finalStatus, retryDelay, toMessage };
}

/** @typedef {ReturnType<typeof toCore>} Core What a worker uses of the modules that are always loaded. */

/** A worker from its first `consume` frame, through each reconnect, to the end of its drain. */
export class WorkerSession {
  #core;
  #connection;
  #settings;
  #jobs;
  #drops = new Drops();
  /** @type {"working" | "draining" | "ended"} */
  #phase = "working";
  #channel;
  #ackTimeoutMs = 0;
  /** From the join until it leaves, or the server says that no more is on its way. */
  #receiving = false;
  #finished = new AbortController();

  /** @type {Promise<void>} Resolves when it has ended and nothing is under way. */
  done = new Promise((resolve) => this.#finished.signal.addEventListener("abort", () => resolve()));

  /**
   * @param {typeof forWorkers} shared
   * @param {Connection} connection
   * @param {WorkerSettings} settings
   * @param {AbortSignal} closed Starts the drain.
   */
  constructor(shared, connection, settings, closed) {
    const core = toCore(shared);
    this.#core = core;
    this.#connection = connection;
    this.#settings = settings;
    this.#jobs = new Jobs(core, connection, settings, () => this.#finishIfIdle());
    this.#channel = core.createChannel(
      connection,
      "consume",
      () => this.#prepare(),
      (frame, text) => this.#receive(frame, text),
      () => this.#wait(),
      (error) => this.#end(error),
    );

    const { signal } = this.#finished;
    const signals = [settings.signal, closed];
    for (const closing of signals) closing?.addEventListener("abort", () => this.#drain(), { signal });
    signal.addEventListener("abort", connection.listeners.add((status) => this.#follow(status)));
    if (signals.some((closing) => closing?.aborted)) this.#end();
    else if (settings.status.state === "closed") this.#end(core.closedError(settings.status));
    else if (connection.status.state === "closed") this.#end(connection.status.error);
    else this.#channel.open();
  }

  /** @param {ConnectionStatus} status */
  #follow({ state }) {
    if (state === "closed") this.#jobs.stopExtending();
    if (state !== "open") return;
    // Verdicts that await this link go first, so that their messages are not delivered again.
    // A retry that the last link asked for is not awaited.
    this.#channel.pause();
    queueMicrotask(this.#channel.resume);
  }

  #prepare() {
    if (this.#phase !== "working") return;
    this.#receiving = true;
    return { consumer: this.#settings.name, max_in_flight: this.#settings.concurrency };
  }

  /** @type {Receiver} */
  #receive(frame, text) {
    if (frame.op === "message") {
      this.#jobs.take(/** @type {Consumed} */ (this.#core.toMessage(frame, text)), this.#ackTimeoutMs);
    } else if (frame.op === "subscribed") {
      this.#ackTimeoutMs = frame.ack_timeout_ms ?? Infinity;
      if (this.#phase === "working") this.#settings.onStatus({ state: "live" });
      this.#announce(this.#drops.joined(frame.dropped ?? 0));
    } else if (frame.op === "dropped") {
      this.#announce(this.#drops.noticed(frame.count, frame.dropped));
    } else if (frame.op === "paused") {
      this.#receiving = false;
      this.#finishIfIdle();
    }
  }

  /** @param {Dropped} dropped */
  #announce(dropped) {
    if (dropped.count > 0) this.#core.callSafely(this.#settings.onDropped, dropped, this.#connection.report);
  }

  #wait() {
    this.#receiving = false;
    this.#jobs.dropWaiting();
    if (this.#phase === "working") this.#settings.onStatus({ state: "waiting" });
    else this.#finishIfIdle();
  }

  #drain() {
    if (this.#phase !== "working") return;
    this.#phase = "draining";
    this.#channel.send("pause");
    this.#settings.onStatus({ state: "draining" });
    this.#finishIfIdle();
  }

  /**
   * Handlers that still run are answered for all the same, since a late ack wins.
   * @param {TidegateError} [error]
   */
  #end(error) {
    if (this.#phase === "ended") return;
    this.#phase = "ended";
    this.#jobs.stop();
    this.#jobs.dropWaiting();
    this.#channel.close();
    this.#settings.onStatus(this.#core.finalStatus(error));
    this.#finishIfIdle();
    this.#connection.reportEnd(error);
  }

  #finishIfIdle() {
    const moreMayCome = this.#phase === "working" || (this.#phase === "draining" && this.#receiving);
    if (moreMayCome || this.#jobs.busy) return;
    this.#end();
    this.#finished.abort();
  }
}
