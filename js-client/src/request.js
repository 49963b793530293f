/** @import { Connection, ConnectionStatus } from "./connection.js" */
/** @import { Draft, WaitOptions } from "./draft.js" */
/** @import { Message } from "./message.js" */
/** @import { Outbox } from "./outbox.js" */
/** @import { SubscriptionStatus } from "./subscription.js" */
import { within } from "./deadline.js";
import { DEFAULT_TIMEOUT_MS, pack, randomName } from "./draft.js";
import { closedError, TidegateError } from "./error.js";
import { Subscription } from "./subscription.js";

/**
 * Publishes a message and returns the first answer to it.
 * @param {Connection} connection
 * @param {Outbox} outbox
 * @param {Draft} draft
 * @param {WaitOptions} options
 * @returns {Promise<Message>}
 */
export function request(connection, outbox, draft, { timeoutMs = DEFAULT_TIMEOUT_MS, signal }) {
  signal?.throwIfAborted();
  // A request is no state: as a snapshot, every later responder would answer it again.
  const question = pack([{ ...draft, retained: draft.retained ?? false, reply_to: undefined }], timeoutMs);
  const done = new AbortController();
  let replyTo = "";
  let asked = false;

  /** @type {Promise<Message>} */
  const answer = new Promise((resolve, reject) => {
    // Only a subscription that has had a cursor finds an answer that comes during a break.
    const onStatus = (/** @type {SubscriptionStatus} */ { state }) => {
      if (state !== "live" || asked) return;
      asked = true;
      question.text = `{"reply_to":${JSON.stringify(replyTo)},${question.text.slice(1)}`;
      outbox.publish(question, { timeoutMs, signal: done.signal }).catch(reject);
    };
    // Only a connection tells the name of the inbox.
    const follow = (/** @type {ConnectionStatus} */ status) => {
      if (status.state === "closed") reject(closedError(status));
      if (status.state !== "open" || replyTo) return;
      if (!status.session.inbox) return reject(new TidegateError("forbidden", "a request needs a token, for its inbox"));
      replyTo = `${status.session.inbox}/${randomName()}`;
      new Subscription(connection, replyTo, resolve, { snapshot: "none", onStatus, signal: done.signal }, { onFailure: reject });
    };
    done.signal.addEventListener("abort", connection.listeners.add(follow));
    connection.use();
    follow(connection.status);
  });
  return within(answer, "the request", timeoutMs, signal).finally(() => done.abort());
}
