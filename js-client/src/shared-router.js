import { EphemeralOwners } from "./shared-ephemerals.js";

/**
 * One tab's part of the connection.
 * @typedef {object} Route
 * @property {(text: string) => void} deliver Takes its frames, as lines.
 * @property {() => void} onCrowded The server has refused it a subscription or an ephemeral value for which it might have room alone.
 */

/** Each tab numbers its ids and refs within a range of this size, so no frame has to be rewritten. */
const RANGE = 1e10;

const HEAD = /^\{"op":"(\w+)","(?:id|ref)":(\d+)/;

/**
 * Returns a frame's op, and its id or ref. Only a frame that does not start with those is parsed.
 * @param {string} text
 * @returns {{ op?: string, address?: number }}
 */
export function readHead(text) {
  const match = HEAD.exec(text);
  if (match) return { op: match[1], address: Number(match[2]) };
  try {
    const { op, id, ref } = JSON.parse(text);
    return { op, address: id ?? ref };
  } catch {
    return {};
  }
}

const baseOf = (/** @type {number} */ address) => address - (address % RANGE);

/** Passes frames between one socket and many tabs, and ends on the server what a tab leaves behind. */
export class Router {
  #write;
  #signal;
  #ephemerals;
  /** @type {Map<number, Route>} By the base of its range. The first, 0, is the holder's. The second is kept for deletions. */
  #routes = new Map();
  #nextBase = 2 * RANGE;
  /** @type {Set<number>} The subscriptions and workers of all tabs. */
  #ids = new Set();

  /**
   * @param {(text: string) => void} write
   * @param {AbortSignal} signal
   */
  constructor(write, signal) {
    this.#write = write;
    this.#signal = signal;
    this.#ephemerals = new EphemeralOwners(write, RANGE, (ref) => this.#routes.has(baseOf(ref)), signal);
  }

  /**
   * Returns the base of a range that no tab has had.
   * @param {Route} route
   */
  add(route) {
    const base = this.#routes.size ? this.#nextBase : 0;
    if (base) this.#nextBase += RANGE;
    this.#routes.set(base, route);
    return base;
  }

  /** @param {number} base */
  remove(base) {
    this.#routes.delete(base);
    for (const id of this.#ids) if (baseOf(id) === base) this.send(`{"op":"unsubscribe","id":${id}}`);
    this.#ephemerals.sweep();
  }

  /** @param {string} text A frame from a tab. */
  send(text) {
    const { op, address = 0 } = readHead(text);
    if (op === "subscribe" || op === "consume") this.#ids.add(address);
    else if (op === "unsubscribe") this.#ids.delete(address);
    else if (op === "publish" || op === "ack") this.#ephemerals.sending(address, text);
    this.#write(text);
  }

  /**
   * @param {string} text A message from the server.
   * @param {(line: string) => void} onCommon Takes the frames that are for no tab in particular.
   */
  receive(text, onCommon) {
    /** @type {Map<number, string[]>} */
    const batches = new Map();
    for (const line of text.split("\n")) {
      if (this.#signal.aborted) return;
      const { op, address } = readHead(line);
      if (address === undefined) {
        onCommon(line);
        continue;
      }
      const base = baseOf(address);
      const crowded = op === "error" && this.#isCrowded(address, line);
      if (op === "error") this.#ids.delete(address);
      if (op === "published" || op === "ok" || op === "error") this.#ephemerals.answered(address, line);
      if (crowded) this.#routes.get(base)?.onCrowded();
      else if (batches.has(base)) batches.get(base)?.push(line);
      else batches.set(base, [line]);
    }
    // The holder's own handlers run last, so that the other tabs need not wait for them.
    for (const [base, lines] of [...batches].sort(([a], [b]) => b - a)) this.#routes.get(base)?.deliver(lines.join("\n"));
  }

  /** @param {string} text */
  broadcast(text) {
    for (const { deliver } of this.#routes.values()) deliver(text);
  }

  /**
   * @param {number} address
   * @param {string} error
   */
  #isCrowded(address, error) {
    if (JSON.parse(error).code !== "too_large") return false;
    const isAnothers = (/** @type {number} */ other) => baseOf(other) !== baseOf(address);
    return this.#ids.has(address) ? [...this.#ids].some(isAnothers) : this.#ephemerals.competes(address, isAnothers);
  }
}
