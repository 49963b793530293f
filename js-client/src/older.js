/** @import { Connection } from "./connection.js" */
/** @import { ReadOptions } from "./listings.js" */
/** @import { forReads } from "./load-reads.js" */
/** @import { Message } from "./message.js" */
/** @import { Where } from "./query.js" */
/** @import { SubscribeOptions, Subscription } from "./subscription.js" */
import { toCore } from "./http.js";
import { history } from "./listings.js";
import { Turns } from "./turns.js";

/**
 * Where a subscription's run of guaranteed messages begins. A resync that starts another run makes another.
 * @typedef {object} Origin
 * @property {string} [cursor] The first that the server gave. All that follows it is the handler's.
 * @property {string} [given] The cursor of its first message, once there is one.
 * @property {(number | undefined)[]} shown The seqs of the first snapshots.
 * @property {boolean} [synced] Those have all come.
 * @property {number} [before] How far back `older` has come, once it has been called.
 * @property {() => void} [wake] Is called after each frame and each new status.
 */

/**
 * What `older` sees of a subscription.
 * @typedef {[subscription: Subscription, options: SubscribeOptions, selection: { subjects: string[], where?: Where }, origin: () => Origin]} Source
 */

const turns = new Turns();

/**
 * Returns the next `count` messages backwards. A call that fails leaves them to the next.
 * @param {typeof forReads} shared
 * @param {Connection} connection
 * @param {Source} source
 * @param {number} count
 * @param {ReadOptions} options
 * @returns {Promise<Message[]>}
 */
export async function older(shared, connection, source, count, options) {
  const { TidegateError, checkOptions, within } = toCore(shared);
  const [subscription, { conflate_ms }] = source;
  checkOptions(options, ["timeoutMs", "signal"]);
  if (!Number.isSafeInteger(count) || count < 1) throw new TidegateError("bad_option", "older takes a whole number of messages above 0");
  if (conflate_ms) throw new TidegateError("bad_option", 'a subscription with "conflate_ms" has no place in history; use client.history');

  const { timeoutMs = 60_000, signal } = options;
  const done = new AbortController();
  const reading = turns.take(subscription, () => read(shared, connection, source, count, done, timeoutMs));
  return within(reading, "the read of older messages", timeoutMs, signal).finally(() => done.abort());
}

/**
 * It goes by the frames that have come, and never by those that are handled, so a handler may await it.
 * @param {typeof forReads} shared
 * @param {Connection} connection
 * @param {Source} source
 * @param {number} count
 * @param {AbortController} done
 * @param {number} timeoutMs
 */
async function read(shared, connection, [subscription, options, { subjects, where }, currentOrigin], count, done, timeoutMs) {
  const { TidegateError } = toCore(shared);
  const { signal } = done;
  // Beside a replay, snapshots are out of order. Without one, they are the oldest that the handler has.
  const replays = options.last || options.cursor || options.cursorStore;
  let changed = () => {};
  const check = () => {
    const { status } = subscription;
    if (status.state === "closed" || status.state === "denied") done.abort(status.error ?? new TidegateError("closed", "the subscription is closed"));
    changed();
  };
  signal.addEventListener("abort", () => changed());

  for (;;) {
    const origin = currentOrigin();
    origin.wake = check;
    check();
    signal.throwIfAborted();
    // Only the server's own client may look into a cursor. Its second part is a seq.
    const start = origin.before ?? Number(origin.cursor?.split("-")[1]) + 1;
    if (!start || !(replays || origin.synced)) {
      await new Promise((resolve) => (changed = () => resolve(undefined)));
      continue;
    }

    const shown = new Set(replays ? [] : origin.shown);
    /** @type {Message[]} */
    let messages = [];
    let before = start;
    while (before > 1 && messages.length < count) {
      const page = await history(shared, connection, subjects, { before, where, limit: count - messages.length, timeoutMs, signal });
      messages = page.messages.filter(({ seq, append }) => append || !shown.has(seq)).concat(messages);
      before = page.next_before ?? 1;
    }
    signal.throwIfAborted();
    if (origin !== currentOrigin()) continue;
    origin.before = before;
    return messages;
  }
}
