/** @import { Connection } from "./connection.js" */
/** @import { Link, Receiver } from "./link.js" */
import { closedError, TidegateError } from "./error.js";
import { retryDelay } from "./frames.js";

/**
 * Joins, leaves and retries for one subscription or worker, which needs a new id on each link.
 * @param {Connection} connection
 * @param {"subscribe" | "consume"} op
 * @param {(link: Link) => object | undefined} request Returns the fields to join with, or nothing to stay away.
 * @param {Receiver} onFrame Gets every frame but errors.
 * @param {(error?: TidegateError) => void} onBreak It has left, because the link broke or, with an error, the server asked for a retry.
 * @param {(error?: TidegateError) => void} onEnd The server has refused it for good, or the client is closed.
 */
export function createChannel(connection, op, request, onFrame, onBreak, onEnd) {
  /** @type {Link | undefined} Set while it has joined. */
  let link;
  let id = 0;
  let paused = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let retryTimer;
  /** @type {(() => void) | undefined} Set while it follows the connection. */
  let unwatch;

  const follow = () => {
    const { link: current, status } = connection;
    if (!unwatch) return;
    if (status.state === "closed") return onEnd(status.error);
    if (link && link !== current) {
      link = undefined;
      return onBreak();
    }
    if (!current || link || paused) return;
    const fields = request(current);
    if (!fields) return;
    link = current;
    id = link.route(receive);
    send(op, fields);
  };

  /** @type {Receiver} */
  const receive = (frame, text) => {
    if (frame.op !== "error") return onFrame(frame, text);
    const error = new TidegateError(frame.code, frame.message);
    if (!frame.retry) return onEnd(error);
    pause();
    retryTimer = setTimeout(resume, retryDelay(frame));
    onBreak(error);
  };

  /** @type {(op: string, fields?: object) => void} Does nothing unless it has joined on the present link. */
  const send = (op, fields) => {
    if (link === connection.link) link?.send({ op, id, ...fields });
  };

  /** Follows the connection until `close`. */
  const open = () => {
    const { status } = connection;
    // Even a failure is told only once the caller has its subscription.
    if (status.state === "closed") return queueMicrotask(() => onEnd(closedError(status)));
    paused = false;
    unwatch = connection.listeners.add(follow);
    connection.use();
    follow();
  };

  /** Leaves the server, and stays away until `resume`. */
  const pause = () => {
    paused = true;
    clearTimeout(retryTimer);
    link?.release(id);
    send("unsubscribe");
    link = undefined;
  };

  const resume = () => {
    paused = false;
    follow();
  };

  const close = () => {
    pause();
    unwatch?.();
    unwatch = undefined;
  };

  return { open, close, send, pause, resume };
}
