/** @import { Message, Subscription, Tidegate, View } from "./sdk/tidegate.js" */

/**
 * `owner` is the user with whom it is erased: its author, or whoever asked the bot.
 * @typedef {{ id: string, seq: number, time: number, from: string, owner: string, text: string, growing: boolean }} Entry
 */

const PAGE = 30;

/** A room's messages: the last page, what comes live, and older pages on demand. */
export class Timeline {
  /** @type {Entry[]} Oldest first. */
  entries = [];
  hasOlder = false;

  #client;
  #room;
  #onChange;
  /** @type {Subscription} */
  #subscription;
  /** @type {Map<Entry, View<string>>} The replies that are loading or growing. */
  #replies = new Map();

  /** @param {Tidegate} client @param {string} room @param {() => void} onChange */
  constructor(client, room, onChange) {
    this.#client = client;
    this.#room = room;
    this.#onChange = onChange;
    this.#subscription = this.#subscribe();
  }

  get status() {
    return this.#subscription.status;
  }

  async loadOlder() {
    const subscription = this.#subscription;
    const page = await subscription.older(PAGE);
    if (subscription !== this.#subscription) return;
    this.entries.unshift(...page.flatMap((message) => this.#toEntries(message)));
    this.hasOlder = page.length === PAGE;
    this.#onChange();
  }

  /** @param {(entry: Entry) => boolean} isGone */
  drop(isGone) {
    for (const entry of this.entries.filter(isGone)) this.#stopFollowing(entry);
    this.entries = this.entries.filter((entry) => !isGone(entry));
  }

  close() {
    this.#subscription.close();
    this.drop(() => true);
  }

  #subscribe() {
    let replayed = 0;
    this.hasOlder = false;
    return this.#client.subscribe(`/rooms/${this.#room}/*/messages`, (message) => {
      if (message.type === "historical") this.hasOlder = ++replayed === PAGE;
      this.entries.push(...this.#toEntries(message));
      this.#onChange();
    }, {
      last: PAGE,
      snapshot: "none",
      onStatus: ({ state }) => {
        if (state === "resynced") { // messages were missed, so start again rather than show a gap
          this.close();
          this.#subscription = this.#subscribe();
        }
        this.#onChange();
      },
    });
  }

  /**
   * A member can publish any data, so this passes over what is not a chat message. Only `from` says who wrote it.
   * @param {Message} message
   * @returns {Entry[]}
   */
  #toEntries({ subject, seq, time, from, data }) {
    if (!seq || !from || typeof data !== "object" || !data) return [];
    const entry = { id: String(seq), seq, time, from, owner: subject.split("/")[3], text: "", growing: false };
    if (from === "bot" && "reply" in data) this.#follow(entry, `/rooms/${this.#room}/${entry.owner}/replies/${data.reply}`);
    else if ("text" in data && typeof data.text === "string") entry.text = data.text;
    else return [];
    return [entry];
  }

  /** A view has the whole text so far, whenever it opens. @param {Entry} entry @param {string} subject */
  #follow(entry, subject) {
    const view = /** @type {View<string>} */ (this.#client.view(subject));
    this.#replies.set(entry, view);
    entry.growing = true;
    view.watch(() => {
      const [reply] = view.rows;
      if (!reply) return;
      entry.text = reply.data;
      if (reply.headers?.done) this.#stopFollowing(entry);
      this.#onChange();
    });
  }

  /** @param {Entry} entry */
  #stopFollowing(entry) {
    entry.growing = false;
    this.#replies.get(entry)?.close();
    this.#replies.delete(entry);
  }
}
