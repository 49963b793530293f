// Loaded by the first request. It imports only types; see core.js.

/** @import { Connection, ConnectionStatus } from "./connection.js" */
/** @import { forRequests } from "./core.js" */
/** @import { Batch, WaitOptions } from "./draft.js" */
/** @import { Message } from "./message.js" */
/** @import { Outbox } from "./outbox.js" */
/** @import { SubscriptionStatus } from "./subscription.js" */

/**
 * Publishes a message and returns the first answer to it.
 * @param {typeof forRequests} core
 * @param {Connection} connection
 * @param {Outbox} outbox
 * @param {Batch} question
 * @param {WaitOptions} options
 */
export function request(core, connection, outbox, question, { timeoutMs = 60_000, signal }) {
  signal?.throwIfAborted();
  const [, , , , within] = core;
  const done = new AbortController();
  return within(ask(core, connection, outbox, question, { timeoutMs, signal: done.signal }), "the request", timeoutMs, signal).finally(() => done.abort());
}

/**
 * @param {typeof forRequests} core
 * @param {Connection} connection
 * @param {Outbox} outbox
 * @param {Batch} question
 * @param {WaitOptions & { signal: AbortSignal }} options The signal must be aborted once the answer is no longer awaited.
 * @returns {Promise<Message>}
 */
function ask([Subscription, TidegateError, closedError, randomName], connection, outbox, question, { timeoutMs, signal }) {
  let replyTo = "";
  let asked = false;

  return new Promise((resolve, reject) => {
    // Only a subscription that has had a cursor finds an answer that comes during a break.
    const onStatus = (/** @type {SubscriptionStatus} */ { state }) => {
      if (state !== "live" || asked) return;
      asked = true;
      question.texts = [`{"reply_to":${JSON.stringify(replyTo)},${question.texts[0].slice(1)}`];
      outbox.publish(question, { timeoutMs, signal }).catch(reject);
    };
    // Only a connection tells the name of the inbox.
    const follow = (/** @type {ConnectionStatus} */ status) => {
      if (status.state === "closed") reject(closedError(status));
      if (status.state !== "open" || replyTo) return;
      if (!status.session.inbox) return reject(new TidegateError("forbidden", "a request needs a token, for its inbox"));
      replyTo = `${status.session.inbox}/${randomName()}`;
      new Subscription(connection, replyTo, resolve, { snapshot: "none", onStatus, signal }, reject);
    };
    signal.addEventListener("abort", connection.listeners.add(follow));
    connection.use();
    follow(connection.status);
  });
}
