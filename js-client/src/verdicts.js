/** @import { Connection } from "./connection.js" */
/** @import { Core } from "./core.js" */
/** @import { Frame } from "./frames.js" */
/** @import { Link } from "./link.js" */

/** @typedef {{ op: "ack" | "nack" | "reject" | "extend", error?: string, publish?: string }} Verdict `publish` is encoded messages, joined by commas. */

/**
 * Sends a verdict until the server confirms it or refuses it for good, on as many connections as that takes.
 * @param {Core} core
 * @param {Connection} connection
 * @param {string} receipt
 * @param {Verdict} verdict
 * @returns {Promise<Frame | undefined>} The answer, or nothing if the client was closed first.
 */
export function confirm({ retryDelay }, connection, receipt, verdict) {
  return new Promise((resolve) => {
    /** @type {Link | undefined} */
    let used;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;

    const finish = (/** @type {Frame | undefined} */ answer) => {
      unwatch();
      resolve(answer);
    };
    const send = () =>
      sendOnce(used, receipt, verdict, (frame) => {
        if (frame.op === "error" && frame.retry) timer = setTimeout(send, retryDelay(frame));
        else finish(frame);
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
export function sendOnce(link, receipt, { op, error, publish }, onAnswer) {
  if (!link) return;
  const ref = link.route((frame) => {
    link.release(ref);
    onAnswer?.(frame);
  });
  const text = JSON.stringify({ op, ref, receipt, error });
  link.send(publish ? `${text.slice(0, -1)},"publish":[${publish}]}` : text);
}
