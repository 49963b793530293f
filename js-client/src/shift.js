// The first of the modules that load at the first `consume`. They import only types from the others; see `Core`.

/** @import { Connection, ConnectionStatus } from "./connection.js" */
/** @import { TidegateError } from "./error.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Consumed, Handler, ProcessedStore } from "./handling.js" */
/** @import { Link } from "./link.js" */
/** @import { Core, WorkerStatus } from "./worker.js" */
import { Handling } from "./handling.js";
import { Jobs } from "./jobs.js";
import { retryDelay } from "./verdicts.js";

/**
 * @typedef {object} Terms
 * @property {string} name
 * @property {Handler} handler
 * @property {number} concurrency
 * @property {ProcessedStore | undefined} processed
 * @property {(status: WorkerStatus) => void} tell
 * @property {(AbortSignal | undefined)[]} signals Each starts the drain.
 * @property {ConnectionStatus} status The connection's, when `consume` was called.
 */

const DENIALS = ["forbidden", "unauthorized", "token_expired"];

/** A worker's place at its consumer, which it takes again on each connection until it is closed or dismissed. */
export class Shift {
  #core;
  #connection;
  #terms;
  #jobs;
  /** @type {"working" | "draining" | "ended"} */
  #phase = "working";
  /** @type {{ link: Link, id: number } | undefined} */
  #channel;
  #ackTimeoutMs = 0;
  /** Whether the server has said that no more is on its way. */
  #paused = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #retryTimer;
  #finished = new AbortController();

  /** @type {Promise<void>} Resolves when it has ended and nothing is under way. */
  done = new Promise((resolve) => this.#finished.signal.addEventListener("abort", () => resolve()));

  /**
   * @param {Core} core
   * @param {Connection} connection
   * @param {Terms} terms
   */
  constructor(core, connection, terms) {
    this.#core = core;
    this.#connection = connection;
    this.#terms = terms;
    const handling = new Handling(core, terms.handler, terms.processed, connection.report);
    this.#jobs = new Jobs(core, connection, handling, terms.concurrency, () => this.#finishIfIdle());

    if (terms.signals.some((signal) => signal?.aborted)) this.#end();
    else if (terms.status.state === "closed") this.#refuseClosed(terms.status);
    else this.#start();
  }

  #start() {
    const connection = this.#connection;
    const { signal } = this.#finished;
    for (const closing of this.#terms.signals) closing?.addEventListener("abort", () => this.#drain(), { signal });
    signal.addEventListener("abort", connection.listeners.add(() => this.#follow()));
    connection.use();
    this.#follow();
  }

  /** @param {{ error?: TidegateError }} status What closed the client has been reported already. */
  #refuseClosed(status) {
    const error = this.#core.closedError(status);
    this.#end(error);
    if (!status.error) this.#connection.report(error);
  }

  /** Brings the worker in line with the connection. */
  #follow() {
    const { link, status } = this.#connection;
    if (status.state === "closed") {
      this.#jobs.stopExtending();
      return this.#end(status.error);
    }
    if (this.#channel && this.#channel.link !== link) this.#wait();
    // Verdicts that await this link go first, so that their messages are not delivered again.
    if (link) queueMicrotask(() => this.#join());
  }

  #join() {
    const { link } = this.#connection;
    if (!link || this.#channel || this.#phase !== "working") return;
    const id = link.route((frame, text) => this.#receive(frame, text));
    this.#channel = { link, id };
    link.send({ op: "consume", id, consumer: this.#terms.name, max_in_flight: this.#terms.concurrency });
  }

  /**
   * @param {Frame} frame
   * @param {string} text
   */
  #receive(frame, text) {
    if (frame.op === "message") {
      this.#jobs.take(/** @type {Consumed} */ (this.#core.toMessage(frame, text)), this.#ackTimeoutMs);
    } else if (frame.op === "subscribed") {
      this.#ackTimeoutMs = frame.ack_timeout_ms ?? Infinity;
      if (this.#phase === "working") this.#terms.tell({ state: "live" });
    } else if (frame.op === "paused") {
      this.#paused = true;
      this.#finishIfIdle();
    } else if (frame.op === "error" && frame.retry) {
      this.#wait(retryDelay(frame));
    } else if (frame.op === "error") {
      const error = new this.#core.TidegateError(frame.code, frame.message);
      this.#end(error);
      this.#connection.report(error);
    }
  }

  /** @param {number} [delayMs] Until it joins again, unless a new connection comes first. */
  #wait(delayMs) {
    this.#leave();
    if (this.#phase !== "working") return this.#finishIfIdle();
    if (delayMs !== undefined) this.#retryTimer = setTimeout(() => this.#join(), delayMs);
    this.#terms.tell({ state: "waiting" });
  }

  #leave() {
    clearTimeout(this.#retryTimer);
    this.#jobs.dropWaiting();
    if (!this.#channel) return;
    const { link, id } = this.#channel;
    this.#channel = undefined;
    link.release(id);
    if (link === this.#connection.link) link.send({ op: "unsubscribe", id });
  }

  #drain() {
    if (this.#phase !== "working") return;
    this.#phase = "draining";
    this.#channel?.link.send({ op: "pause", id: this.#channel.id });
    this.#terms.tell({ state: "draining" });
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
    this.#leave();
    this.#terms.tell(error && DENIALS.includes(error.code) ? { state: "denied", error } : { state: "closed", error });
    this.#finishIfIdle();
  }

  #finishIfIdle() {
    const moreMayCome = this.#phase === "working" || (this.#channel && !this.#paused);
    if (moreMayCome || this.#jobs.busy) return;
    this.#end();
    this.#leave();
    this.#finished.abort();
  }
}
