/** @import { Deletion, Message, Value } from "./message.js" */
import { isSame } from "./message.js";

/**
 * What one subscriber knows of each subject. Every catch-up sends the snapshots again, and
 * this tells which of them are news, and which subjects went away unannounced.
 */
export class Snapshots {
  /** @type {Set<string> | undefined} The subjects of the catch-up under way. */
  #mentioned;
  /** @type {Map<string, Value>} */
  #latest = new Map();

  begin() {
    this.#mentioned = new Set();
  }

  /**
   * Records a message, and reports whether the subscriber should see it.
   * @param {Message} message
   */
  add(message) {
    if (message.retained === false) return true;
    this.#mentioned?.add(message.subject);
    const known = this.#latest.get(message.subject);
    if (message.type === "snapshot" && (known ? isSame(message, known) : message.deleted)) return false;
    if (message.deleted) this.#latest.delete(message.subject);
    else this.#latest.set(message.subject, message);
    return true;
  }

  /**
   * Forgets the subjects that a full catch-up left out, and returns a deletion for each.
   * @param {boolean} full
   * @returns {Deletion[]}
   */
  end(full) {
    const gone = full ? [...this.#latest.keys()].filter((subject) => !this.#mentioned?.has(subject)) : [];
    this.#mentioned = undefined;
    for (const subject of gone) this.#latest.delete(subject);
    return gone.map((subject) => ({ type: "snapshot", subject, qos: "standard", time: Date.now(), deleted: true }));
  }
}
