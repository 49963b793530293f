/** @import { Connection } from "./connection.js" */
/** @import { Message } from "./message.js" */
/** @import { SubscribeOptions, SubscriptionStatus } from "./subscription.js" */
import { hasEnded, Subscription } from "./subscription.js";

/**
 * Subscribes for a `for await` loop. A message counts as handled when the loop asks for the next.
 * @param {Connection} connection
 * @param {string | readonly string[]} patterns
 * @param {SubscribeOptions} options
 * @returns {Subscription & AsyncIterable<Message>}
 */
export function iterate(connection, patterns, options) {
  /** @type {{ message: Message, done: (value?: unknown) => void } | undefined} */
  let pending;
  /** @type {(value?: unknown) => void} */
  let wake = () => {};

  const handler = (/** @type {Message} */ message) =>
    new Promise((done) => {
      pending = { message, done };
      wake();
    });
  const onStatus = (/** @type {SubscriptionStatus} */ status) => {
    wake();
    return options.onStatus?.(status);
  };
  const subscription = new Subscription(connection, patterns, handler, { ...options, onStatus }, () => wake());

  async function* read() {
    while (!hasEnded(subscription.status)) {
      if (pending) {
        const { message, done } = pending;
        pending = undefined;
        yield message;
        done();
      } else {
        await new Promise((resolve) => (wake = resolve));
      }
    }
    if (subscription.status.error) throw subscription.status.error;
  }

  // A generator hears of `return` only at a yield, which on a quiet subject may never come.
  const messages = read();
  const iterator = {
    next: () => messages.next(),
    return() {
      subscription.close();
      return messages.return();
    },
  };
  return Object.assign(subscription, { [Symbol.asyncIterator]: () => iterator });
}
