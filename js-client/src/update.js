/** @import { Tidegate } from "./client.js" */
/** @import { Connection } from "./connection.js" */
/** @import { PublishOptions } from "./draft.js" */
/** @import { PublishResult } from "./frames.js" */
/** @import { forReads } from "./load-reads.js" */
/** @import { Value } from "./message.js" */
import { toCore } from "./http.js";
import { snapshots } from "./listings.js";
import { Turns } from "./turns.js";

/**
 * Returns the next value, or undefined to change nothing. It is called again after each conflict.
 * @template [T=unknown]
 * @typedef {(current: T | undefined, message: Value<T> | undefined) => T | undefined | PromiseLike<T | undefined>} Updater
 */

/** @typedef {Pick<PublishOptions, (typeof OPTIONS)[number]>} UpdateOptions Its `timeoutMs` covers all attempts. */

/**
 * @template [T=unknown]
 * @typedef {PublishResult & { data: T }} UpdateResult
 */

const OPTIONS = /** @type {const} */ (["headers", "ephemeral", "expires_at", "deliver_at", "delay_ms", "supersedes", "raw", "timeoutMs", "signal"]);

/** The ceiling of the random wait after a conflict doubles from the first to the most. */
const FIRST_BACKOFF_MS = 10;
const MAX_BACKOFF_MS = 1000;

/** Each read in flight is a socket, and a browser refuses those past some hundreds. */
const MAX_READS = 16;

/** @type {WeakMap<Connection, { subjects: Turns, reads: Turns, count: number }>} */
const clients = new WeakMap();

/**
 * Publishes what `change` makes of a subject's value, unless that has changed meanwhile. Then it starts over.
 * @param {typeof forReads} shared
 * @param {Connection} connection
 * @param {Tidegate} client
 * @param {string} subject It has been parsed.
 * @param {Updater} change
 * @param {UpdateOptions} options
 * @returns {Promise<UpdateResult | undefined>}
 */
export async function update(shared, connection, client, subject, change, options) {
  const { TidegateError, checkOptions, sleep, within } = toCore(shared);
  checkOptions(options, [...OPTIONS]);
  if (typeof change !== "function") throw new TidegateError("bad_option", "update takes a function, from the current value to the next");
  const turns = clients.get(connection) ?? { subjects: new Turns(), reads: new Turns(), count: 0 };
  clients.set(connection, turns);

  const { timeoutMs = 60_000 } = options;
  const done = new AbortController();
  const wait = { timeoutMs, signal: done.signal };

  // HTTP sees every publish that has been answered, on whichever node. A subscription may lag, and would count as a watcher.
  const read = async () => {
    const [current] = (await turns.reads.take(turns.count++ % MAX_READS, () => snapshots(shared, connection, subject, wait))).messages;
    if (current && !current.seq) throw new TidegateError("conflict", `the value of "${subject}" is standard, so it has no seq to compare; publish it as guaranteed, or delete it`);
    return current;
  };

  const run = async () => {
    for (let conflicts = 0; ; conflicts++) {
      const current = await read();
      // A function that hangs must not hold up the later calls for longer than its own.
      const data = await within(change(current?.data, current), "the function", timeoutMs, done.signal);
      if (data === undefined) return;
      try {
        return { ...(await client.publish(subject, data, { ...options, ...wait, if_seq: current?.seq ?? 0 })), data };
      } catch (error) {
        if (!(error instanceof TidegateError) || error.code !== "conflict") throw error;
      }
      await sleep(Math.min(FIRST_BACKOFF_MS * 2 ** conflicts, MAX_BACKOFF_MS) * Math.random(), done.signal);
    }
  };

  return within(turns.subjects.take(subject, run), "the update, which may yet take effect,", timeoutMs, options.signal).finally(() => done.abort());
}
