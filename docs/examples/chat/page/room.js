/** @import { Tidegate, View } from "./sdk/tidegate.js" */
import { matches } from "./sdk/tidegate.js";
import { Timeline } from "./timeline.js";

/** An ephemeral value has one owner, so each tab has subjects of its own. */
const TAB = crypto.randomUUID();
const TYPING_MS = 4000;

/** One room as this tab knows it: its messages, its people, and what the user does in it. */
export class Room {
  /** The seq of the last message that the user has read, in any tab. */
  read = 0;

  #client;
  #me;
  #mine;
  #onError;
  /** @type {View<{ name: string, active: boolean }>} Written by the back end. It has former members too. */
  #roster;
  /** Who is here, and who is typing. */
  #presence;
  #typedAt = 0;
  #marking = 0;

  /**
   * @param {Tidegate} client
   * @param {{ id: string, name: string, me: string, onChange: () => void, onError: (error: unknown) => void }} options
   */
  constructor(client, { id, name, me, onChange, onError }) {
    this.id = id;
    this.name = name;
    this.#client = client;
    this.#me = me;
    this.#mine = `/rooms/${id}/${me}`;
    this.#onError = onError;
    this.timeline = new Timeline(client, id, onChange);

    this.#roster = client.view(`/rooms/${id}/*/member`);
    this.#roster.watch((changed) => {
      // Only an erasure takes someone off the roster. A view learns of that also if it was offline at the time.
      const erased = [...changed].filter((subject) => !this.#roster.messages.has(subject)).map((subject) => subject.split("/")[3]);
      this.timeline.drop(({ owner }) => erased.includes(owner));
      onChange();
    });

    this.#presence = client.view([`/rooms/${id}/*/here/*`, `/rooms/${id}/*/typing/*`]);
    this.#presence.watch(onChange);
    client.publish(`${this.#mine}/here/${TAB}`, true, { ephemeral: true }).catch(onError);
  }

  /** Whether the server has ended the subscription, since the user is no longer a member. */
  get denied() {
    return this.timeline.status.state === "denied";
  }

  get messages() {
    return this.timeline.entries.filter(({ owner }) => this.nameOf(owner));
  }

  get unread() {
    return this.messages.filter(({ seq, from }) => seq > this.read && from !== this.#me).length;
  }

  /** The ephemeral values of someone who was removed last as long as their connection, so the roster decides. */
  get members() {
    return this.#roster.rows.filter(({ data }) => data.active).map(({ subject, data }) => {
      const id = subject.split("/")[3];
      /** @param {string} kind */
      const is = (kind) => this.#presence.rows.some((row) => matches(`/rooms/${this.id}/${id}/${kind}/*`, row.subject));
      return { id, name: data.name, isMe: id === this.#me, here: is("here"), typing: is("typing") };
    }).sort((a, b) => a.name.localeCompare(b.name));
  }

  /** @param {string} user */
  nameOf(user) {
    return this.#roster.messages.get(`/rooms/${this.id}/${user}/member`)?.data.name;
  }

  /** Says that the user is typing. That ends by itself, or with the connection, and matters too little to retry. */
  type() {
    if (Date.now() - this.#typedAt < TYPING_MS / 2) return;
    this.#typedAt = Date.now();
    const options = /** @type {const} */ ({ ephemeral: true, qos: "standard", expires_at: Date.now() + TYPING_MS });
    this.#client.publish(`${this.#mine}/typing/${TAB}`, true, options).catch(() => {});
  }

  /** @param {string} text */
  send(text) {
    this.#typedAt = 0;
    return this.#client.publishBatch([
      { subject: `${this.#mine}/messages`, data: { text } },
      { subject: `${this.#mine}/typing/${TAB}`, deleted: true },
    ]);
  }

  /** Two tabs may do this at once. With `update`, the one that is behind cannot move the mark back. */
  markRead() {
    const seq = this.messages.at(-1)?.seq ?? 0;
    if (seq <= Math.max(this.read, this.#marking)) return;
    this.#marking = seq;
    this.#client.update(`/users/${this.#me}/read/${this.id}`, (read = 0) => (Number(read) < seq ? seq : undefined)).catch((error) => {
      this.#marking = 0;
      this.#onError(error);
    });
  }

  close() {
    this.timeline.close();
    this.#roster.close();
    this.#presence.close();
  }
}
