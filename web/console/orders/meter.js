/** @import { Value } from "../sdk.js" */

const askEveryMs = 500;
const utf8 = new TextEncoder();

/**
 * Counts what a view costs, and what it would without patches and compression.
 * A browser shows a frame only once it is inflated, so the server is asked what it has written.
 */
export class Meter {
  /** What the server has written to the page's connections. */
  received = 0;
  /** Each version of a row that the view has had, as one plain frame. */
  whole = 0;
  /** The mean size of such a frame. */
  perRow = 0;

  #onChange;
  #rows = 0;
  #bytes = 0;
  /** @type {WeakSet<Value>} */
  #counted = new WeakSet();

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /**
   * Counts the rows that are new to it.
   * @param {readonly Value[]} rows
   */
  count(rows) {
    for (const row of rows) {
      if (this.#counted.has(row)) continue;
      this.#counted.add(row);
      this.#rows++;
      this.#bytes += frameSize(row);
    }
  }

  /**
   * Counts a new connection. It asks only when something has come, so that the answers add little to what they count.
   * @param {WebSocket} socket
   */
  attach(socket) {
    let sent = 0;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    function ask() {
      timer = undefined;
      if (socket.readyState === WebSocket.OPEN) socket.send('{"op":"ping","sent_bytes":true}');
    }
    socket.addEventListener("message", ({ data }) => {
      const total = String(data).startsWith('{"op":"pong"') ? JSON.parse(data).sent_bytes : undefined;
      if (total === undefined) {
        timer ??= setTimeout(ask, askEveryMs);
        return;
      }
      this.received += total - sent;
      sent = total;
      this.whole = this.#bytes;
      this.perRow = this.#bytes / (this.#rows || 1);
      this.#onChange();
    });
  }
}

/**
 * Returns the bytes of the frame that a plain subscription gets for a standard message.
 * @param {Value} row
 */
function frameSize({ subject, qos, time, raw }) {
  const payload = utf8.encode(`{"op":"message","id":1,"type":"update","subject":${JSON.stringify(subject)},"qos":"${qos}","time":${time},"data":${raw}}`).length;
  return payload + (payload < 126 ? 2 : payload < 65_536 ? 4 : 10);
}
