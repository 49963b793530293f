/** @import { Connection } from "./connection.js" */
/** @import { Core } from "./worker-session.js" */
/** @import { Write } from "./ephemerals.js" */
/** @import { ErrorFrame, Frame } from "./frames.js" */
/** @import { Consumed } from "./handler.js" */
/** @import { Verdict } from "./verdicts.js" */
/** @import { WorkerSettings } from "./worker-session.js" */
import { HandlerRunner } from "./handler.js";
import { confirm, sendOnce } from "./verdicts.js";

/** @typedef {{ message: Consumed, extender?: ReturnType<typeof setTimeout> }} Job The message is its latest delivery. */

/** However long the timeout, which may be more than a timer can hold. */
const MAX_EXTEND_MS = 60_000;

/** @type {Verdict} */
const EXPIRED = { op: "nack", error: "it expired before the handler could start" };

/** @param {Job} job */
function cancelExtend(job) {
  clearTimeout(job.extender);
  job.extender = undefined;
}

/** The messages that one worker holds, each from its delivery until its verdict is confirmed. */
export class Jobs {
  #core;
  #connection;
  #outbox;
  #runner;
  #onSettled;
  /** How many more handlers may run. */
  #freeSlots;
  /** @type {Map<string, Job>} By message id. */
  #held = new Map();
  /** @type {Set<Job>} Those that have not started, oldest first. */
  #waiting = new Set();
  #stopped = false;

  /**
   * @param {Core} core
   * @param {Connection} connection
   * @param {WorkerSettings} settings
   * @param {() => void} onSettled
   */
  constructor(core, connection, { handler, outbox, processed, concurrency }, onSettled) {
    this.#core = core;
    this.#connection = connection;
    this.#outbox = outbox;
    this.#runner = new HandlerRunner(core, handler, processed, connection.report);
    this.#freeSlots = concurrency;
    this.#onSettled = onSettled;
  }

  /** Whether a handler runs, or a verdict awaits its confirmation. */
  get busy() {
    return this.#held.size > this.#waiting.size;
  }

  /**
   * Takes a delivery. One of a message that is held already only renews its receipt.
   * @param {Consumed} message
   * @param {number} ackTimeoutMs
   */
  take(message, ackTimeoutMs) {
    const known = this.#held.get(message.message_id);
    const job = known ?? { message };
    job.message = message;
    this.#extend(job, Math.min(ackTimeoutMs / 3, MAX_EXTEND_MS));
    if (known) return;
    this.#held.set(message.message_id, job);
    this.#queue(job);
  }

  /** Starts no more. */
  stop() {
    this.#stopped = true;
  }

  /** Forgets the messages that have not started, which the server takes back from a worker that has left. */
  dropWaiting() {
    for (const job of this.#waiting) this.#forget(job);
  }

  /** Lets the process end, though a handler may never return. */
  stopExtending() {
    for (const job of this.#held.values()) cancelExtend(job);
  }

  /**
   * Extends a job after the delay, and then once in each period. An extend that may be retried is sent again sooner.
   * @param {Job} job
   * @param {number} periodMs
   */
  #extend(job, periodMs, delayMs = periodMs) {
    cancelExtend(job);
    job.extender = setTimeout(() => {
      this.#extend(job, periodMs);
      const next = job.extender;
      sendOnce(this.#connection.link, job.message.receipt, { op: "extend" }, (frame) => {
        if (frame.op === "error" && frame.retry && job.extender === next) this.#extend(job, periodMs, Math.min(this.#core.retryDelay(frame), periodMs));
      });
    }, delayMs);
  }

  /** @param {Job} job */
  #queue(job) {
    this.#waiting.add(job);
    this.#startWaiting();
  }

  #startWaiting() {
    for (const job of this.#waiting) {
      if (this.#stopped || !this.#freeSlots) return;
      this.#waiting.delete(job);
      this.#run(job);
    }
  }

  /** @param {Job} job */
  async #run(job) {
    this.#freeSlots--;
    const expired = (job.message.expires_at ?? Infinity) <= this.#connection.now();
    const verdict = await (expired ? EXPIRED : this.#runner.run({ ...job.message }));
    this.#freeSlots++;
    const answered = job.message;
    const settling = this.#settle(answered, verdict);
    this.#startWaiting();
    const acknowledged = await settling;

    // A delivery that came after a failure was sent is the next attempt.
    if (!acknowledged && job.message !== answered) this.#queue(job);
    else this.#forget(job);
    this.#onSettled();
  }

  /**
   * @param {Consumed} message
   * @param {Verdict} verdict
   * @returns {Promise<boolean>} Whether the message is acknowledged.
   */
  async #settle(message, verdict) {
    const answer = await this.#confirm(message.receipt, verdict);
    if (answer?.op === "error") {
      this.#connection.report(this.#toError(answer));
      if (verdict.publish || verdict.op === "postpone") await confirm(this.#core, this.#connection, message.receipt, { op: "nack", error: answer.message });
    } else if (answer && verdict.publish) {
      await this.#runner.remember(message.message_id, verdict.reply);
    }
    return answer?.op === "ok" && verdict.op === "ack";
  }

  /**
   * An ack's messages may set or replace ephemeral values, so the outbox follows them too.
   * @param {string} receipt
   * @param {Verdict} verdict
   */
  async #confirm(receipt, verdict) {
    /** @type {(answer: Frame | undefined) => void} */
    let tell = () => {};
    if (verdict.publish) {
      /** @type {Write["answer"]} */
      const answer = new Promise((resolve, reject) => (tell = (frame) => (frame?.op === "error" ? reject(this.#toError(frame)) : resolve(frame?.op === "ok" ? frame.results : undefined))));
      answer.catch(() => {});
      this.#outbox.track(Object.assign(verdict.publish, { answer }));
    }
    const frame = await confirm(this.#core, this.#connection, receipt, verdict);
    tell(frame);
    return frame;
  }

  /** @param {ErrorFrame} frame */
  #toError({ code, message, index, seq }) {
    return new this.#core.TidegateError(code, message, { index, seq });
  }

  /** @param {Job} job */
  #forget(job) {
    cancelExtend(job);
    this.#held.delete(job.message.message_id);
    this.#waiting.delete(job);
  }
}
