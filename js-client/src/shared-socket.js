// The first of the modules that load for the option `shared`. They import only types from the others; see core.js.

/** @import { Connection } from "./connection.js" */
/** @import { Socket } from "./link.js" */
/** @import { Identity } from "./shared-identity.js" */
import { Follower } from "./shared-follower.js";
import { Holder } from "./shared-holder.js";
import { identify } from "./shared-identity.js";
import { Lobby } from "./shared-lobby.js";
import { canShare, hold, whileAwake } from "./shared-page.js";

/**
 * Why a tab's socket ends, which decides how its client comes back.
 * @typedef {{ reason: "closed", code: number, error?: string }} Closed As a real socket does, perhaps after an error frame.
 * @typedef {Closed
 *   | { reason: "handover" }
 *   | { reason: "rejoin" }
 *   | { reason: "slow" }
 *   | { reason: "alone" }} Ending In a handover every tab reconnects at once. In the others this one does; with "alone", unshared.
 */

/**
 * What a holder or a follower has of its own client.
 * @typedef {object} Tab
 * @property {string} id Names the lock that it holds while it takes part.
 * @property {number} patienceMs How long another tab may leave it without an answer.
 * @property {AbortSignal} signal Its reason is the {@link Ending}.
 * @property {() => Socket} dial Opens a real socket.
 * @property {(text: string) => void} deliver Gives the client frames, as lines.
 * @property {(ending: Ending) => void} end
 */

/** Short enough to replace a frozen holder within the time that a link allows for its handshake. */
const MAX_PATIENCE_MS = 4000;

const GOING_AWAY = 1001;

/** @type {WeakMap<Connection, Ending["reason"]>} How each client's last socket ended. */
const lastReasons = new WeakMap();

/**
 * Returns a socket that is shared with other tabs, or nothing if the client must open its own.
 * @param {Connection} connection
 * @param {new (url: string) => Socket} WebSocket
 * @param {string} url
 * @returns {Socket | undefined}
 */
export function share(connection, WebSocket, url) {
  if (!canShare()) return;
  if (lastReasons.get(connection) !== "alone") return new SharedSocket(connection, () => new WebSocket(url));
  lastReasons.delete(connection);
}

/**
 * Looks to a link like a WebSocket of its own. It has one role for life, holder or follower,
 * so any change among the tabs reaches the client as a reconnect, which it knows how to survive.
 */
class SharedSocket {
  /** @type {(() => void) | null} */
  onopen = null;
  /** @type {((event: { data: string }) => void) | null} */
  onmessage = null;
  /** @type {((event: { code: number }) => void) | null} */
  onclose = null;
  onerror = null;

  #connection;
  #ended = new AbortController();
  /** @type {Tab} */
  #tab;
  /** @type {Identity | undefined} */
  #identity;
  /** @type {Holder | Follower | undefined} */
  #role;

  /**
   * @param {Connection} connection
   * @param {() => Socket} dial
   */
  constructor(connection, dial) {
    const { signal } = this.#ended;
    this.#connection = connection;
    this.#tab = {
      id: `tidegate-tab:${crypto.randomUUID()}`,
      patienceMs: Math.min(connection.options.timeoutMs * 0.4, MAX_PATIENCE_MS),
      signal,
      dial,
      deliver: (data) => signal.aborted || this.onmessage?.({ data }),
      end: (ending) => this.#end(ending),
    };
    queueMicrotask(() => this.onopen?.());
  }

  get base() {
    return this.#role?.base;
  }

  /** @param {string} text */
  send(text) {
    if (this.#tab.signal.aborted) return;
    if (!/^\{"op":"(connect|refresh)"/.test(text)) return this.#role?.send(text);
    const { op, token } = JSON.parse(text);
    // A browser may deny locks or sockets to a page. If it is the socket, the client's own attempt will say so.
    (op === "connect" ? this.#connect(token) : this.#refresh(token)).catch(() => this.#end({ reason: "alone" }));
  }

  close() {
    this.#ended.abort({ reason: "rejoin" });
  }

  /** @param {string | undefined} token */
  async #connect(token) {
    const tab = this.#tab;
    await whileAwake(tab.signal, () => tab.end({ reason: "rejoin" }));
    const identity = await identify(this.#connection.servers.urls(), token);
    await hold(tab.id, tab.signal);
    tab.signal.throwIfAborted();

    const lobby = new Lobby(tab, identity.group);
    const term = await lobby.findHolder();
    tab.signal.throwIfAborted();
    this.#identity = identity;
    this.#role = term.holder === tab.id ? new Holder(tab, identity, lobby) : new Follower(tab, identity, lobby, term.holder);
  }

  /**
   * A token with other claims may have other rights, so it never meets this group's connection.
   * @param {string} token
   */
  async #refresh(token) {
    const identity = await identify(this.#connection.servers.urls(), token);
    if (this.#tab.signal.aborted) return;
    if (identity.group === this.#identity?.group) return this.#role?.refresh(identity);
    if (identity.user === this.#identity?.user) return this.#end({ reason: "rejoin" });
    const error = JSON.stringify({ op: "error", code: "unauthorized", message: "the new token is not for this connection's user; make a new client for another user" });
    this.#end({ reason: "closed", code: 4003, error });
  }

  /** @param {Ending} ending */
  #end(ending) {
    if (this.#tab.signal.aborted) return;
    const connection = this.#connection;
    // A tab that cannot take in its catch-up would otherwise start it again for ever.
    const slowAgain = ending.reason === "slow" && lastReasons.get(connection) === "slow";
    lastReasons.set(connection, slowAgain ? "alone" : ending.reason);
    this.#ended.abort(ending);

    if (ending.reason === "closed") {
      if (ending.error) this.onmessage?.({ data: ending.error });
      return this.onclose?.({ code: ending.code });
    }
    this.onclose?.({ code: GOING_AWAY });
    // The server is well, so there is nothing to back off from.
    if (connection.status.state === "waiting") connection.resume();
  }
}
