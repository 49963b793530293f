/** @import { Connection } from "./connection.js" */
/** @import { Core } from "./worker-session.js" */
/** @import { Write } from "./ephemerals.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Link } from "./link.js" */

/**
 * @typedef {object} Verdict
 * @property {"ack" | "nack" | "reject" | "postpone" | "extend"} op
 * @property {string} [error]
 * @property {number} [delay_ms]
 * @property {unknown} [reply]
 * @property {Publishes} [publish]
 */

/** @typedef {Omit<Write, "answer">} Publishes The messages of an ack. */

/** How often the wait for room doubles. */
const MAX_DOUBLINGS = 2;

/**
 * Sends a verdict until the server confirms it or refuses it for good, on as many connections as that takes.
 * A lack of room may last until someone acts, so it is reported, once, and the retries slow down.
 * @param {Core} core
 * @param {Connection} connection
 * @param {string} receipt
 * @param {Verdict} verdict
 * @returns {Promise<Frame | undefined>} The answer, or nothing if the client was closed first.
 */
export function confirm({ retryDelay, TidegateError }, connection, receipt, verdict) {
  return new Promise((resolve) => {
    /** @type {Link | undefined} */
    let used;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    let timesFull = 0;

    const finish = (/** @type {Frame | undefined} */ answer) => {
      unwatch();
      resolve(answer);
    };
    const send = () =>
      sendOnce(used, receipt, verdict, (frame) => {
        if (frame.op !== "error" || !frame.retry) return finish(frame);
        timer = setTimeout(send, retryDelay(frame) * 2 ** Math.min(timesFull, MAX_DOUBLINGS));
        if (frame.code !== "storage_full") return;
        timesFull++;
        if (timesFull === 1) connection.report(new TidegateError(frame.code, frame.message, { index: frame.index }));
      });
    const follow = () => {
      if (connection.link !== used) {
        clearTimeout(timer);
        used = connection.link;
        send();
      }
      if (connection.status.state === "closed") finish(undefined);
    };
    const unwatch = connection.listeners.add(follow);
    follow();
  });
}

/**
 * Sends a verdict if there is a link. It always has a ref, or an error would seem to be the connection's.
 * @param {Link | undefined} link
 * @param {string} receipt
 * @param {Verdict} verdict
 * @param {(frame: Frame) => void} [onAnswer]
 */
export function sendOnce(link, receipt, { publish, ...fields }, onAnswer) {
  if (!link) return;
  const ref = link.route((frame) => {
    link.release(ref);
    onAnswer?.(frame);
  });
  const text = JSON.stringify({ ...fields, ref, receipt });
  if (!publish) return link.send(text);
  publish.link = link;
  publish.sends++;
  link.send(`${text.slice(0, -1)},"publish":[${publish.texts}]}`);
}
