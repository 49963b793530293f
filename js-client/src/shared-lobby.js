/** @import { Tab } from "./shared-socket.js" */
import { evict, hold, openChannel } from "./shared-page.js";

/**
 * @typedef {{ holder: string, since: number }} Term One tab's time as the holder.
 * @typedef {{ type: "who", until: number } | { type: "holding", term: Term } | { type: "join", holder: string, follower: string }} Notice
 */

const FIRST_WAIT_MS = 10;

/** Where the tabs of a group learn which of them holds the connection. No token or frame passes here. */
export class Lobby {
  /** @type {(follower: string) => void} Set by the holder. */
  onJoin = () => {};
  /** The holder has answered the last {@link askWhoHolds}. */
  answered = false;

  #tab;
  #group;
  #post;
  /** @type {Term | undefined} */
  #term;
  #wake = () => {};

  /**
   * @param {Tab} tab
   * @param {string} group
   */
  constructor(tab, group) {
    this.#tab = tab;
    this.#group = group;
    this.#post = openChannel(group, tab.signal, (/** @type {Notice} */ notice) => this.#receive(notice));
  }

  /** Returns the present term. If nobody has the group's lock, or whoever has it stays silent, that is this tab's. */
  async findHolder() {
    const { id, signal, patienceMs, end } = this.#tab;
    let deadline = Date.now() + patienceMs;
    const evictIfOverdue = () => !this.#term && Date.now() >= deadline && this.evictHolder();
    // In a hidden tab, the link's own timeout may come before the next turn of the loop.
    signal.addEventListener("abort", evictIfOverdue);

    for (let waitMs = FIRST_WAIT_MS; ; waitMs = Math.min(waitMs * 2, patienceMs / 4)) {
      if (await hold(this.#group, signal, () => end({ reason: "handover" }))) {
        this.#term = { holder: id, since: Date.now() };
        this.#post({ type: "holding", term: this.#term });
      }
      if (!this.#term) await this.#awaitAnswer(waitMs);
      signal.throwIfAborted();
      if (this.#term) return this.#term;
      if (Date.now() < deadline) continue;
      deadline = Date.now() + patienceMs;
      await this.evictHolder();
    }
  }

  /** @param {string} holder */
  join(holder) {
    this.#post({ type: "join", holder, follower: this.#tab.id });
  }

  askWhoHolds() {
    this.answered = false;
    this.#post({ type: "who", until: Date.now() + this.#tab.patienceMs });
  }

  evictHolder() {
    return evict(this.#group);
  }

  /**
   * @param {number} waitMs
   * @returns {Promise<void>}
   */
  #awaitAnswer(waitMs) {
    this.askWhoHolds();
    return new Promise((resolve) => {
      this.#wake = resolve;
      setTimeout(resolve, waitMs);
    });
  }

  /** @param {Notice} notice */
  #receive(notice) {
    const { id, end } = this.#tab;
    const term = this.#term;
    if (notice.type === "join") {
      if (notice.holder === id) this.onJoin(notice.follower);
    } else if (notice.type === "who") {
      // A holder that reads this late has been frozen, and may not know yet that it is one no more.
      if (term?.holder === id && Date.now() < notice.until) this.#post({ type: "holding", term });
    } else if (!term) {
      this.#term = notice.term;
      this.#wake();
    } else if (notice.term.holder === term.holder) {
      this.answered = true;
    } else if (notice.term.since > term.since) {
      end({ reason: "handover" });
    }
  }
}
