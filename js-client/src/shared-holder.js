/** @import { Session } from "./frames.js" */
/** @import { Identity } from "./shared-identity.js" */
/** @import { Lobby } from "./shared-lobby.js" */
/** @import { Message } from "./shared-peer.js" */
/** @import { Ending, Tab } from "./shared-socket.js" */
import { Peer } from "./shared-peer.js";
import { readHead, Router } from "./shared-router.js";

/** @typedef {{ peer: Peer, base: number, token?: string, expiresAt?: number }} Member A follower, as the holder knows it. */

/** How many characters of frames may be on their way to one follower. */
const MAX_BACKLOG = 16 << 20;

/** A token that is closer to its end is not checked, since it might expire on the shared connection. */
const CHECK_MARGIN_MS = 30_000;

/** The close codes that judge a token or a client, and so hold for one tab only. */
const PERSONAL_CODES = [4000, 4001, 4003];

/** The tab that has the real socket. That lasts as long as its own client's link, and runs on its own client's token. */
export class Holder {
  base = 0;

  #tab;
  #identity;
  #socket;
  #router;
  /** @type {Set<Member>} */
  #members = new Set();
  /** @type {{ session: Session, at: number, digest: string } | undefined} What the server last accepted, and when. */
  #accepted;
  /** @type {(Identity | "check" | "restore")[]} The refreshes that have no answer. An identity is its own client's. */
  #refreshes = [];
  /** @type {string | undefined} The frame that says why the server is about to close. */
  #error;

  /**
   * @param {Tab} tab
   * @param {Identity} identity
   * @param {Lobby} lobby
   */
  constructor(tab, identity, lobby) {
    const socket = tab.dial();
    this.#tab = tab;
    this.#identity = identity;
    this.#socket = socket;
    this.#router = new Router((text) => socket.send(text), tab.signal);
    this.#router.add({ deliver: tab.deliver, onCrowded: () => tab.end({ reason: "alone" }) });
    lobby.onJoin = (follower) => this.#admit(follower);

    socket.onerror = () => {}; // a close follows
    socket.onopen = () => socket.send(JSON.stringify({ op: "connect", token: identity.token }));
    socket.onmessage = (/** @type {{ data: unknown }} */ { data }) => this.#router.receive(String(data), (line) => this.#receive(line));
    socket.onclose = (/** @type {{ code: number }} */ { code }) => this.#closed(code);
    tab.signal.addEventListener("abort", () => this.#standDown(tab.signal.reason));
  }

  /** @param {string} text */
  send(text) {
    this.#router.send(text);
  }

  /** @param {Identity} identity */
  refresh(identity) {
    this.#identity = identity;
    this.#sendRefresh(identity.token, identity);
  }

  /** @param {string} follower */
  #admit(follower) {
    const drop = (/** @type {Ending} */ ending) => this.#drop(member, ending);
    const handOver = () => this.#tab.end({ reason: "handover" });
    const peer = new Peer(this.#tab, follower, {
      onMessage: (message) => this.#hear(member, message),
      onGone: () => drop({ reason: "rejoin" }),
      onSilent: () => drop({ reason: "rejoin" }),
      onGap: handOver,
      onLate: handOver,
    });
    const base = this.#router.add({
      deliver: (text) => (peer.backlog > MAX_BACKLOG ? drop({ reason: "slow" }) : peer.send({ type: "frames", text })),
      onCrowded: () => drop({ reason: "alone" }),
    });
    /** @type {Member} */
    const member = { peer, base };
    this.#members.add(member);
    if (Number.isSafeInteger(base * 2)) this.#welcome(member);
    else handOver(); // a new connection has new ids
  }

  /** @param {Member} member */
  #welcome({ peer, base }) {
    if (this.#accepted) peer.send({ type: "welcome", base, ...this.#accepted });
  }

  /**
   * @param {Member} member
   * @param {Message} message
   */
  #hear(member, message) {
    if (message.type === "frames") {
      this.#router.send(message.text);
    } else if (message.type === "token") {
      member.token = message.token;
      member.expiresAt = message.expiresAt;
    } else if (message.type === "end") {
      // One that has found another holder sets its values there, so they must not be deleted from here.
      if (message.ending.reason === "handover") this.#tab.end(message.ending);
      else this.#drop(member, message.ending);
    }
  }

  /**
   * @param {Member} member
   * @param {Ending} ending
   */
  #drop(member, ending) {
    if (!this.#members.delete(member)) return;
    member.peer.close(ending);
    this.#router.remove(member.base);
  }

  /**
   * Takes a frame that is about the connection as a whole.
   * @param {string} text
   */
  #receive(text) {
    const { op } = readHead(text);
    if (op === "error") {
      this.#error = text;
    } else if (op === "connected") {
      this.#accepted = { session: JSON.parse(text), at: Date.now(), digest: this.#identity.digest };
      for (const member of this.#members) this.#welcome(member);
      this.#tab.deliver(text);
    } else if (op === "refreshed") {
      this.#refreshed(text);
    } else {
      if (op === "ping") this.#checkTokens();
      this.#router.broadcast(text);
    }
  }

  /** @param {string} text */
  #refreshed(text) {
    const identity = this.#refreshes.shift();
    if (typeof identity !== "object" || !this.#accepted) return;
    const { session, at } = this.#accepted;
    const now = Date.now();
    const renewed = { ...session, time: session.time + now - at, expires_in_ms: JSON.parse(text).expires_in_ms };
    this.#accepted = { session: renewed, at: now, digest: identity.digest };
    this.#tab.deliver(text);
  }

  /**
   * The server watches only the token that a connection has now, so each follower's takes a turn.
   * If one has been revoked, the connection closes, and each tab then hears about its own.
   */
  #checkTokens() {
    if (this.#refreshes.length) return;
    const lasting = [...this.#members].filter(({ expiresAt = 0 }) => expiresAt > Date.now() + CHECK_MARGIN_MS);
    const tokens = new Set(lasting.map(({ token }) => token));
    tokens.delete(this.#identity.token);
    for (const token of tokens) this.#sendRefresh(token, "check");
    if (tokens.size) this.#sendRefresh(this.#identity.token, "restore");
  }

  /**
   * @param {string | undefined} token
   * @param {Identity | "check" | "restore"} purpose
   */
  #sendRefresh(token, purpose) {
    this.#refreshes.push(purpose);
    this.#socket.send(JSON.stringify({ op: "refresh", token }));
  }

  /** @param {number} code */
  #closed(code) {
    const anothersFault = PERSONAL_CODES.includes(code) && typeof this.#refreshes[0] === "string";
    this.#tab.end(anothersFault ? { reason: "handover" } : { reason: "closed", code, error: this.#error });
  }

  /** @param {Ending} ending */
  #standDown(ending) {
    // What befell the connection befalls every tab, so that they all back off.
    const common = ending.reason === "closed" && !PERSONAL_CODES.includes(ending.code);
    for (const { peer } of this.#members) peer.close(common ? ending : { reason: "handover" });
    this.#members.clear();
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }
}
