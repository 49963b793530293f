import { ended, pending } from "../status.js";
import { h, oncePerFrame } from "../ui/dom.js";
import { clock, count, integer, shorten } from "../ui/format.js";
import { state, StateSlot } from "../ui/state.js";
import { bridgeOf } from "./source.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Message, Subscription, Value } from "../sdk.js" */

/**
 * The data of `/$bridges/{name}/skipped`.
 * @typedef {object} Note
 * @property {string} origin
 * @property {string} reason
 * @property {number} size
 * @property {string} [partition]
 * @property {number} [offset]
 * @property {string} [key]
 * @property {string} [subject]
 * @property {string} [start_base64]
 */

const mostNotes = 100;
const mostCharacters = 1000;

/** The latest records that one bridge, or any, has skipped. */
export class Skipped {
  #context;
  /** @type {Subscription | undefined} */
  #subscription;
  /** @type {Value<Note>[]} Those that have no element yet, oldest first. */
  #fresh = [];
  #repaint = oncePerFrame(() => this.#paint());
  #choice = h("select", { "aria-label": "Bridge", onchange: () => this.#subscribe() }, h("option", { value: "*" }, "All bridges"));
  #slot = new StateSlot();
  #list = h("ol", { class: "letters", "aria-label": "Skipped records" });

  /** @param {PageContext} context */
  constructor(context) {
    this.#context = context;
    const header = h("header", {}, h("h2", {}, "Skipped records"), h("span", { class: "muted" }, `The last ${integer(mostNotes)}`), this.#choice);
    this.element = h("section", { class: "card skipped" }, header, this.#slot.element, this.#list);
    context.client.watch(this.#repaint);
    this.#subscribe();
  }

  /** @param {string} name A bridge that can be chosen from now on. */
  offer(name) {
    if (![...this.#choice.options].some(({ value }) => value === name)) this.#choice.append(h("option", { value: name }, name));
  }

  get #pattern() {
    return `/$bridges/${this.#choice.value}/skipped`;
  }

  #subscribe() {
    this.#subscription?.close();
    this.#fresh = [];
    this.#list.replaceChildren();
    /** @param {Message<Note>} message */
    const add = (message) => {
      if (message.deleted) return;
      if (this.#fresh.push(message) > mostNotes) this.#fresh.shift();
      this.#repaint();
    };
    this.#subscription = this.#context.client.subscribe(this.#pattern, add, { last: mostNotes, snapshot: "none", onStatus: this.#repaint });
    this.#repaint();
  }

  #paint() {
    if (!this.#subscription) return;
    for (const message of this.#fresh.splice(0)) {
      this.offer(bridgeOf(message.subject));
      this.#list.prepend(item(message));
    }
    while (this.#list.childElementCount > mostNotes) this.#list.lastElementChild?.remove();

    const { status } = this.#subscription;
    const none = () => state("empty", "No skipped records", "A record that cannot be published leaves a note here, for as long as history keeps it.");
    this.#slot.show(ended(status, this.#pattern, this.#context) ?? (this.#list.childElementCount ? undefined : (pending(status, this.#context) ?? none())));
  }
}

/** @param {Value<Note>} message */
function item({ subject, time, data: note }) {
  const facts = [
    clock(time),
    note.partition && `partition ${note.partition}`,
    note.offset !== undefined && `offset ${note.offset}`,
    note.key && `key ${note.key}`,
    note.subject && `for ${note.subject}`,
    note.size > 0 && count(note.size, "byte"),
  ];
  return h(
    "li",
    {},
    h("div", { class: "line" }, h("strong", { class: "mono" }, note.origin), h("span", { class: "badge", "data-tone": "quiet" }, bridgeOf(subject))),
    h("p", { class: "problem" }, note.reason),
    h("pre", { class: "code" }, start(note.start_base64 ?? "")),
    h("small", { class: "muted" }, facts.filter(Boolean).join(" · ")),
  );
}

/**
 * Gives the start of a payload as text if it is text. It may be cut within a character.
 * @param {string} base64
 */
function start(base64) {
  try {
    const bytes = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
    return shorten(new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: true }), mostCharacters);
  } catch {
    return `Bytes in base64: ${shorten(base64, mostCharacters)}`;
  }
}
