// Loaded for the first ephemeral publish. It imports only types from the modules that are always loaded; see core.js.

/** @import { Connection } from "./connection.js" */
/** @import { TidegateError } from "./error.js" */
/** @import { PublishResult } from "./frames.js" */
/** @import { Link } from "./link.js" */
/** @import { Entry, forEphemerals, Outbox } from "./outbox.js" */
import { EphemeralValue, splitMessage } from "./ephemeral-value.js";

/**
 * The messages of a publish or of an ack, on their way.
 * @typedef {object} Write
 * @property {string[]} texts
 * @property {boolean} ephemeral It has an ephemeral value.
 * @property {Promise<PublishResult[] | undefined>} answer An ack that changed nothing has no results.
 * @property {number} sends How often it has been sent.
 * @property {Link} [link] Where it was sent last.
 * @property {Slot} [restores] It is not the application's, and sets this slot's value again.
 */

/**
 * What this client has made of a subject. It is kept while there is a value or a write.
 * @typedef {object} Slot
 * @property {string} subject
 * @property {Map<Write, boolean>} writes Those without an outcome, and whether each is a value with an `if_seq`.
 * @property {number} order That of the latest message that counts. Outcomes can come in another order.
 * @property {EphemeralValue} [value]
 */

/** The bounds on the values that are kept. Size is in characters. */
const MAX_VALUES = 10_000;
const MAX_SIZE = 8 << 20;

/** These say nothing against a message, only that the server was out of reach. */
const UNANSWERED = ["disconnected", "timeout", "unavailable", "overloaded", "rate_limited"];

/** Sets a client's ephemeral values again on each new connection. */
export class Ephemerals {
  #core;
  #connection;
  #outbox;
  #queue;
  /** @type {Map<string, Slot>} */
  #slots = new Map();
  /** @type {Set<Slot>} Those with a value, which was set longest ago first. */
  #held = new Set();
  #size = 0;
  #order = 0;

  /**
   * @param {typeof forEphemerals} core
   * @param {Connection} connection
   * @param {Outbox} outbox
   * @param {Set<Entry>} queue The outbox's, to whose head the values go.
   * @param {Write[]} writes Those since the first ephemeral one.
   */
  constructor([TidegateError, randomName], connection, outbox, queue, writes) {
    this.#core = { TidegateError, randomName };
    this.#connection = connection;
    this.#outbox = outbox;
    this.#queue = queue;
    for (const write of writes) this.push(write);
    connection.listeners.add(({ state }) => {
      if (state === "closed") for (const slot of this.#held) this.#set(slot, undefined);
      this.#restore(this.#held);
    });
  }

  /**
   * Follows a write to its outcome. Until then its subjects are not restored: if the write has
   * taken effect already, its repeat is skipped, and the old value would have the last word.
   * @param {Write} write
   */
  push(write) {
    if (write.restores?.value) return this.#followRestore(write, write.restores, write.restores.value);
    const items = write.texts.map(splitMessage).flatMap((message, index) => {
      const { subject, retained, if_seq, deleted } = message.fields;
      if (retained === false) return [];
      /** @type {Slot} */
      const slot = this.#slots.get(subject) ?? { subject, writes: new Map(), order: 0 };
      this.#slots.set(subject, slot);
      slot.writes.set(write, if_seq !== undefined && !deleted);
      if (slot.value && !write.sends) write.texts[index] = slot.value.renumber(write.texts[index]);
      return [{ slot, message, index, order: ++this.#order }];
    });

    const settle = (/** @type {PublishResult[] | undefined} */ results, /** @type {unknown} */ error) => {
      for (const { slot, message, index, order } of items) {
        slot.writes.delete(write);
        if (order < slot.order) continue;
        const value = error ? this.#afterFailure(write, message, index, slot.value, error) : afterAnswer(write, message, slot.value, results?.[index]);
        // A refusal changes nothing, so an earlier write that is still on its way does count.
        if (value !== slot.value || !error || this.#mayCount(write, error)) slot.order = order;
        this.#set(slot, value);
      }
      this.#trim();
      this.#restore(items.map(({ slot }) => slot));
    };
    write.answer.then((results) => settle(results, undefined), (error) => settle(undefined, error ?? true));
  }

  /**
   * Tells whether a write that failed is still the application's last word: it was neither refused, nor taken back in time.
   * @param {Write} write
   * @param {unknown} error
   */
  #mayCount(write, error) {
    return error instanceof this.#core.TidegateError ? UNANSWERED.includes(error.code) : write.sends > 0;
  }

  /**
   * Returns the value to keep after a message has failed.
   * @param {Write} write
   * @param {ReturnType<typeof splitMessage>} message
   * @param {number} index
   * @param {EphemeralValue | undefined} old
   * @param {unknown} error
   */
  #afterFailure(write, message, index, old, error) {
    const { ephemeral, deleted, if_seq } = message.fields;
    // Whoever was told that a condition may not have held must not get the lock later.
    if (this.#mayCount(write, error)) return ephemeral && !deleted && if_seq === undefined ? new EphemeralValue(message, undefined) : undefined;
    if (!(error instanceof this.#core.TidegateError) || error.code !== "conflict" || (error.index ?? 0) !== index) return old;
    // The application has learnt that its lock is gone, or has asked in vain to delete what is gone.
    const gone = if_seq === undefined ? deleted : error.seq !== old?.seq && (deleted || old?.conditional);
    return gone ? undefined : old;
  }

  /**
   * @param {Slot} slot
   * @param {EphemeralValue | undefined} value
   */
  #set(slot, value) {
    if (value === slot.value && value) return;
    this.#size += (value?.size ?? 0) - (slot.value?.size ?? 0);
    slot.value = value;
    this.#held.delete(slot);
    if (value) this.#held.add(slot);
    else if (!slot.writes.size) this.#slots.delete(slot.subject);
  }

  /** Keeps to the bounds, at the cost of the oldest values. */
  #trim() {
    for (const slot of this.#held) {
      if (this.#held.size <= MAX_VALUES && this.#size <= MAX_SIZE) return;
      const reason = `a client keeps only ${MAX_VALUES} values and 8 MiB; delete those that are no longer needed`;
      this.#giveUp(slot, new this.#core.TidegateError("outbox_full", reason));
    }
  }

  /**
   * @param {Slot} slot
   * @param {TidegateError} cause
   */
  #giveUp(slot, cause) {
    const expired = cause.code === "expired" || (slot.value?.expiresAt ?? 0) <= this.#connection.now();
    this.#set(slot, undefined);
    if (!expired) this.#report(slot, cause);
  }

  /**
   * @param {Slot} slot
   * @param {TidegateError} cause
   */
  #report({ subject }, { code, message, seq }) {
    const error = new this.#core.TidegateError(code, `the ephemeral value of "${subject}" is not set again: ${message}`, { seq });
    error.subject = subject;
    this.#connection.report(error);
  }

  /**
   * Publishes those values that the present connection does not hold, ahead of what waits, which is all newer.
   * @param {Iterable<Slot>} slots
   * @param {boolean} [refused] An attempt has just failed, and with it the writes that were sent behind it.
   */
  #restore(slots, refused) {
    const { link } = this.#connection;
    /** @type {Entry[] | undefined} */
    let waiting;
    for (const slot of slots) {
      const { value } = slot;
      if (!value) this.#set(slot, undefined);
      if (!link || !value || value.link === link || value.restoring) continue;
      // A write that waits takes the value's place, unless it depends on that value and cannot have taken effect.
      if ([...slot.writes].some(([write, conditional]) => !conditional || (write.sends && !refused))) continue;
      if (value.expiresAt <= this.#connection.now()) {
        this.#set(slot, undefined);
      } else {
        waiting ??= [...this.#queue].filter((entry) => !entry.restores);
        this.#publish(slot, value);
      }
    }
    for (const entry of waiting ?? []) if (this.#queue.delete(entry)) this.#queue.add(entry);
  }

  /**
   * A plain value leaves the outbox at a break, since it may be outdated by the next connection.
   * A conditional one stays until it is answered, because only the answer tells its new seq.
   * @param {Slot} slot
   * @param {EphemeralValue} value
   */
  #publish(slot, value) {
    value.key ??= this.#core.randomName();
    const texts = [value.encode()];
    this.#outbox.publish({ texts, growing: [], ephemeral: true, guaranteed: value.conditional, ttl: Infinity, restores: slot }, {}).catch(() => {});
  }

  /**
   * @param {Write} write
   * @param {Slot} slot
   * @param {EphemeralValue} value
   */
  #followRestore(write, slot, value) {
    const end = (/** @type {() => void} */ note, refused = false) => {
      value.restoring = false;
      if (slot.value !== value) return;
      note();
      this.#restore([slot], refused);
    };
    value.restoring = true;
    write.answer.then(
      (results) => end(() => restored(slot, value, write, results?.[0])),
      (error) => end(() => this.#notRestored(slot, value, write, error), error.code === "conflict"),
    );
  }

  /**
   * @param {Slot} slot
   * @param {EphemeralValue} value
   * @param {Write} write
   * @param {TidegateError} error
   */
  #notRestored(slot, value, write, error) {
    if (UNANSWERED.includes(error.code)) return;
    value.key = undefined;
    if (error.code === "conflict" && error.seq === 0 && value.seq) {
      value.seq = 0; // it has gone with its connection, and nobody has come since
    } else if (error.code === "storage_full") {
      value.link = write.link; // there may be room by the next connection
      this.#report(slot, error);
    } else {
      this.#giveUp(slot, error);
    }
  }
}

/**
 * Returns the value to keep after a message has been answered.
 * @param {Write} write
 * @param {ReturnType<typeof splitMessage>} message
 * @param {EphemeralValue | undefined} old
 * @param {PublishResult | undefined} result
 */
function afterAnswer(write, message, old, result) {
  // The application's own repeat changes no value. But it takes over the first one's if that is still there, as after a reload.
  const repeat = write.sends === 1 && (result?.duplicate ?? true);
  if (repeat && (old || !result?.seq)) return old;
  if (!message.fields.ephemeral || message.fields.deleted) return;
  const value = new EphemeralValue(message, result?.seq);
  value.conditional ||= repeat;
  // An ack that is repeated takes over nothing.
  if (result) value.link = write.link;
  return value;
}

/**
 * @param {Slot} slot
 * @param {EphemeralValue} value
 * @param {Write} write
 * @param {PublishResult | undefined} result
 */
function restored(slot, value, write, result) {
  value.key = undefined;
  value.moveTo(result?.seq);
  value.link = write.link;
  for (const waiting of slot.writes.keys()) waiting.texts.forEach((text, i) => (waiting.texts[i] = value.renumber(text)));
}
