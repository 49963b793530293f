/** @import { Core } from "./worker-session.js" */
/** @import { Draft } from "./draft.js" */
/** @import { Report } from "./error.js" */
/** @import { Message } from "./message.js" */
/** @import { Publishes, Verdict } from "./verdicts.js" */

/**
 * A message of a consumer. `message_id` is the same on every attempt.
 * @template [T=unknown]
 * @typedef {Message<T> & { type: "consumed", seq: number, attempt: number, message_id: string, receipt: string }} Consumed
 */

/**
 * A handler's second argument.
 * @typedef {object} Outcomes
 * @property {(reason: string | Error) => never} reject Makes the message a dead letter, and throws to end the handler.
 * @property {(delayMs: number) => never} postpone Has the message come again after the delay, at no cost of an attempt, and throws to end the handler.
 * @property {(messages: readonly Draft[]) => object} ackWith Return its result to publish in one step with the ack.
 * @property {(value: unknown) => void} reply Sets what the ack says in the delivery report: JSON of up to 1,024 bytes.
 */

/**
 * @template [T=unknown]
 * @typedef {(message: Consumed<T>, outcomes: Outcomes) => unknown} Handler
 */

/**
 * The ids of the messages that have been handled. A `Set` will do, and the methods may return promises.
 * @typedef {object} ProcessedStore
 * @property {(id: string) => unknown} has
 * @property {(id: string, reply?: string) => unknown} add Gets the reply as JSON text, if there is one.
 * @property {(id: string) => string | null | undefined | PromiseLike<string | null | undefined>} [get] Returns that text, for a repeated ack.
 */

/** The server keeps no more of an error. */
const MAX_ERROR_LENGTH = 512;

/** The server refuses an ack with a longer reply. */
const MAX_REPLY_BYTES = 1024;

/** Runs the application's code for a message, and says what to answer. Nothing here rejects. */
export class HandlerRunner {
  #core;
  #handler;
  #processed;
  #report;

  /**
   * @param {Core} core
   * @param {Handler} handler
   * @param {ProcessedStore | undefined} processed
   * @param {Report} report
   */
  constructor(core, handler, processed, report) {
    this.#core = core;
    this.#handler = handler;
    this.#processed = processed;
    this.#report = report;
  }

  /**
   * A message with publishes is left for the caller to `remember` once its ack is confirmed.
   * Any sooner, a redelivery could be acknowledged without them.
   * @param {Consumed} message
   * @returns {Promise<Verdict>}
   */
  async run(message) {
    const id = message.message_id;
    try {
      if (await this.#processed?.has(id)) {
        const text = await this.#processed?.get?.(id);
        return { op: "ack", reply: text ? JSON.parse(text) : undefined };
      }
    } catch (cause) {
      return this.#nack("processed_store_failed", "reading the processed messages", cause);
    }
    const verdict = await this.#callHandler(message);
    if (verdict.op === "ack" && !verdict.publish) await this.remember(id, verdict.reply);
    return verdict;
  }

  /**
   * A failure is only reported: the work is done, and the ack is the best guard left against a repeat.
   * @param {string} id
   * @param {unknown} reply
   */
  async remember(id, reply) {
    try {
      await (reply === undefined ? this.#processed?.add(id) : this.#processed?.add(id, JSON.stringify(reply)));
    } catch (cause) {
      this.#nack("processed_store_failed", "saving a processed message", cause);
    }
  }

  /**
   * @param {Consumed} message
   * @returns {Promise<Verdict>}
   */
  async #callHandler(message) {
    /** @type {Verdict | undefined} It stands even if the handler catches what `reject` or `postpone` throws. */
    let chosen;
    /** @type {Map<unknown, Publishes | undefined>} By the identity of what `ackWith` returned, which no data can imitate. */
    const acks = new Map();
    /** @type {unknown} */
    let reply;
    /** @type {Outcomes} */
    const outcomes = {
      reject: (reason) => {
        chosen = { op: "reject", error: describe(reason) };
        throw new this.#core.TidegateError("rejected", "the handler rejected the message");
      },
      postpone: (delayMs) => {
        if (!Number.isFinite(delayMs)) throw new this.#core.TidegateError("bad_option", "postpone takes a number of milliseconds");
        chosen = { op: "postpone", delay_ms: Math.max(1, Math.ceil(delayMs)) };
        throw new this.#core.TidegateError("postponed", "the handler postponed the message");
      },
      ackWith: (messages) => {
        if (!Array.isArray(messages)) throw new this.#core.TidegateError("bad_option", "ackWith takes a list of messages");
        const ack = {};
        const texts = messages.map((draft) => this.#core.encodeDraft(draft));
        acks.set(ack, texts.length ? { texts, ephemeral: messages.some((draft) => draft.ephemeral), sends: 0 } : undefined);
        return ack;
      },
      reply: (value) => {
        reply = this.#copyReply(value);
      },
    };

    const handler = this.#handler; // so that its `this` is not ours
    try {
      const result = await handler(message, outcomes);
      if (acks.size && !acks.has(result)) throw new Error("the handler must return the result of ackWith");
      return chosen ?? { op: "ack", publish: acks.get(result), reply };
    } catch (cause) {
      return chosen ?? this.#nack("handler_failed", "a handler", cause);
    }
  }

  /**
   * One that cannot be sent is reported and left out. To fail the handler for it would repeat work that is done.
   * @param {unknown} value
   * @returns {unknown}
   */
  #copyReply(value) {
    try {
      const text = JSON.stringify(value);
      if (new Blob([text]).size > MAX_REPLY_BYTES) throw new Error(`the limit is ${MAX_REPLY_BYTES} bytes`);
      return text && JSON.parse(text);
    } catch (cause) {
      this.#nack("bad_request", "encoding the reply", cause);
    }
  }

  /**
   * @param {string} code
   * @param {string} what
   * @param {unknown} cause
   * @returns {Verdict}
   */
  #nack(code, what, cause) {
    const error = describe(cause);
    this.#report(new this.#core.TidegateError(code, `${what} failed: ${error}`, { cause }));
    return { op: "nack", error };
  }
}

/** @param {unknown} cause Whatever was thrown, which may refuse to become a string. */
function describe(cause) {
  try {
    return String(/** @type {Partial<Error> | undefined} */ (cause)?.message || cause).slice(0, MAX_ERROR_LENGTH);
  } catch {
    return "an error without text";
  }
}
