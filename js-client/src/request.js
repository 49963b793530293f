/** @import { Connection, ConnectionStatus } from "./connection.js" */
/** @import { Draft, WaitOptions } from "./draft.js" */
/** @import { Message } from "./message.js" */
/** @import { Outbox } from "./outbox.js" */
/** @import { SubscriptionStatus } from "./subscription.js" */
import { within } from "./deadline.js";
import { randomName } from "./draft.js";
import { closedError, TidegateError } from "./error.js";
import { DEFAULT_TIMEOUT_MS } from "./outbox.js";
import { Subscription } from "./subscription.js";

/**
 * Publishes a message and returns the first answer to it.
 * @param {Connection} connection
 * @param {Outbox} outbox
 * @param {Draft} draft
 * @param {WaitOptions} options
 * @returns {Promise<Message>}
 */
export async function request(connection, outbox, draft, { timeoutMs = DEFAULT_TIMEOUT_MS, signal }) {
  signal?.throwIfAborted();
  const done = new AbortController();

  const ask = async () => {
    const replyTo = `${await inbox(connection, done.signal)}/${randomName()}`;
    // A request is no state: as a snapshot, every later responder would answer it again.
    const question = { ...draft, retained: draft.retained ?? false, reply_to: replyTo };
    let asked = false;

    return new Promise((resolve, reject) => {
      // Only a subscription that has had a cursor finds an answer that comes during a break.
      const onStatus = (/** @type {SubscriptionStatus} */ { state }) => {
        if (state === "closed" && connection.status.state === "closed") reject(closedError(connection.status));
        if (state !== "live" || asked) return;
        asked = true;
        outbox.publish([question], { timeoutMs, signal: done.signal }).catch(reject);
      };
      new Subscription(connection, replyTo, resolve, { snapshot: "none", onStatus, signal: done.signal }, { onFailure: reject });
    });
  };

  try {
    return await within(ask(), "the request", timeoutMs, signal);
  } finally {
    done.abort();
  }
}

/**
 * Waits for a connection, and returns the prefix of the user's inbox.
 * @param {Connection} connection
 * @param {AbortSignal} signal
 * @returns {Promise<string>}
 */
function inbox(connection, signal) {
  return new Promise((resolve, reject) => {
    const check = (/** @type {ConnectionStatus} */ status) => {
      if (status.state === "closed") reject(closedError(status));
      if (status.state !== "open") return;
      if (status.session.inbox) resolve(status.session.inbox);
      else reject(new TidegateError("forbidden", "a request needs an inbox, which only a caller with a token has"));
    };
    signal.addEventListener("abort", connection.listeners.add(check));
    connection.use();
    check(connection.status);
  });
}
