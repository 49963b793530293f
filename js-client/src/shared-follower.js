/** @import { Session } from "./frames.js" */
/** @import { Identity } from "./shared-identity.js" */
/** @import { Lobby } from "./shared-lobby.js" */
/** @import { Message } from "./shared-peer.js" */
/** @import { Tab } from "./shared-socket.js" */
import { Peer } from "./shared-peer.js";

/** The longest delay that a timer can hold. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** How long a server waits for the token. */
const VERIFY_MS = 10_000;

const EXPIRED = JSON.stringify({ op: "error", code: "token_expired", message: "the token has expired; connect with a new one" });

/** A tab that uses another's connection, for as long as the server would let its own token have one. */
export class Follower {
  /** Where its ids and refs start. */
  base = 0;

  #tab;
  #identity;
  #peer;
  /** Its client has been told that it is connected. */
  #open = false;
  #expiresAt = Infinity;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #expiryTimer;

  /**
   * @param {Tab} tab
   * @param {Identity} identity
   * @param {Lobby} lobby
   * @param {string} holder
   */
  constructor(tab, identity, lobby, holder) {
    const handOver = () => tab.end({ reason: "handover" });
    const rejoin = () => tab.end({ reason: "rejoin" });
    let evicting = false;
    this.#tab = tab;
    this.#identity = identity;
    this.#peer = new Peer(tab, holder, {
      onMessage: (message) => this.#receive(message),
      onGone: handOver,
      onGap: rejoin,
      onDoubt: () => lobby.askWhoHolds(),
      onSilent: () => {
        // A holder that answers elsewhere is well, and has given up on this tab.
        if (lobby.answered) return rejoin();
        if (!evicting) lobby.evictHolder().then(handOver);
        evicting = true;
      },
    });
    tab.signal.addEventListener("abort", () => {
      // In a hidden tab, the link's own timeout may come before the peer's.
      if (this.#peer.overdue && !lobby.answered && !evicting && tab.signal.reason.reason === "rejoin") lobby.evictHolder();
      clearTimeout(this.#expiryTimer);
      this.#peer.close(tab.signal.reason);
    });
    lobby.join(holder);
  }

  /** @param {string} text */
  send(text) {
    if (!this.#endIfExpired()) this.#peer.send({ type: "frames", text });
  }

  /** @param {Identity} identity */
  async refresh(identity) {
    if (identity.token !== this.#identity.token) {
      const session = await verify(this.#tab, identity.token);
      this.#identity = identity;
      this.#accept(session.expires_in_ms);
    }
    this.#tab.deliver(JSON.stringify({ op: "refreshed", expires_in_ms: this.#expiresAt - Date.now() }));
  }

  /** @param {Message} message */
  #receive(message) {
    if (message.type === "end") this.#tab.end(message.ending);
    else if (message.type === "welcome") this.#connect(message).catch(() => this.#tab.end({ reason: "alone" }));
    else if (message.type === "frames" && this.#open && !this.#endIfExpired()) this.#tab.deliver(message.text);
  }

  /** @param {Extract<Message, { type: "welcome" }>} welcome */
  async #connect({ base, digest, session, at }) {
    const { token } = this.#identity;
    // Without a token, a proxy may still name a user.
    const own = token && digest === this.#identity.digest ? later(session, Date.now() - at) : await verify(this.#tab, token);
    if (own.user !== session.user || (own.user && !token)) return this.#tab.end({ reason: "alone" });
    this.base = base;
    this.#open = true;
    this.#accept(own.expires_in_ms);
    this.#tab.deliver(JSON.stringify({ ...session, time: own.time, expires_in_ms: own.expires_in_ms }));
  }

  #accept(expiresInMs = Infinity) {
    const { token } = this.#identity;
    this.#expiresAt = Date.now() + expiresInMs;
    if (token) this.#peer.send({ type: "token", token, expiresAt: this.#expiresAt });
    this.#awaitExpiry();
  }

  #awaitExpiry() {
    clearTimeout(this.#expiryTimer);
    if (this.#tab.signal.aborted || this.#endIfExpired()) return;
    this.#expiryTimer = setTimeout(() => this.#awaitExpiry(), Math.min(this.#expiresAt - Date.now(), MAX_DELAY_MS));
  }

  /** Each frame asks too, since a hidden tab's timer is late. The end waits until the client's own call has returned. */
  #endIfExpired() {
    const expired = Date.now() >= this.#expiresAt;
    if (expired) queueMicrotask(() => this.#tab.end({ reason: "closed", code: 4001, error: EXPIRED }));
    return expired;
  }
}

/**
 * Returns a session as the server would describe it after so long.
 * @param {Session} session
 * @param {number} elapsedMs
 * @returns {Session}
 */
function later(session, elapsedMs) {
  return { ...session, time: session.time + elapsedMs, expires_in_ms: session.expires_in_ms && session.expires_in_ms - elapsedMs };
}

/**
 * Has the server judge a token, on a brief connection of its own: a refusal would close the shared one.
 * If the server does not accept it, the tab's socket ends as that connection did, and this never settles.
 * @param {Tab} tab
 * @param {string | undefined} token
 * @returns {Promise<Session>}
 */
function verify({ dial, signal, end }, token) {
  return new Promise((resolve) => {
    const socket = dial();
    /** @type {string | undefined} */
    let error;
    // A link does not time a refresh, and the holder's heartbeats would hide that this hangs.
    const timer = setTimeout(() => end({ reason: "closed", code: 1006 }), VERIFY_MS);
    const hangUp = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", hangUp);
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
    };
    signal.addEventListener("abort", hangUp);
    socket.onerror = () => {}; // a close follows
    socket.onopen = () => socket.send(JSON.stringify({ op: "connect", token }));
    socket.onclose = (/** @type {{ code: number }} */ { code }) => end({ reason: "closed", code, error });
    socket.onmessage = (/** @type {{ data: unknown }} */ { data }) => {
      const text = String(data);
      if (text.startsWith('{"op":"error"')) error = text;
      if (!text.startsWith('{"op":"connected"')) return;
      hangUp();
      resolve(JSON.parse(text));
    };
  });
}
