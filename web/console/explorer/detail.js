import { parseSubject } from "../sdk.js";
import { ended, pending } from "../status.js";
import { h, oncePerFrame, setText } from "../ui/dom.js";
import { clock, integer, showSpaces } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { state, StateSlot } from "../ui/state.js";
import { Table } from "../ui/table.js";
import { numericFields } from "./fields.js";
import { inFull, oneLine } from "./payload.js";
import { Plot } from "./plot.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Message, Subscription, SubscriptionStatus } from "../sdk.js" */
/** @typedef {Message & { fields: Map<string, number> }} Row */

const depths = [100, 1000, 10_000];

/** One subject: its history, which goes on live, a plot of it, and one message in full. */
export class Detail {
  #context;
  #subscription;
  #unwatch;
  /** @type {Row[]} Newest first. */
  #rows = [];
  /** @type {Row | undefined} The message that was opened, in place of the newest. */
  #opened;
  /** @type {string | undefined} */
  #resync;
  #repaint = oncePerFrame(() => this.#paint());

  #heading = h("h2", { class: "mono", tabindex: -1 });
  #caption = h("h3");
  #payload = h("pre", { class: "code", tabindex: 0, role: "group", "aria-label": "Data" });
  #depth = h("select", { "aria-label": "Length of history" }, ...depths.map((value) => h("option", { value }, `Last ${integer(value)}`)));
  #note = h("p", { class: "muted" });
  #plot = new Plot();
  #slot = new StateSlot();
  /** @type {Table<Row>} */
  #table = new Table({
    label: "History",
    open: (/** @type {Row} */ row) => {
      this.#opened = row === this.#opened ? undefined : row;
      this.#repaint();
    },
    columns: [
      { title: "Published", class: "muted", text: ({ time }) => clock(time) },
      { title: "Seq", class: "mono muted", text: ({ seq }) => String(seq ?? "–") },
      { title: "Value", class: "mono", text: oneLine },
    ],
  });
  #content = [
    h("section", {}, this.#caption, this.#payload),
    h("section", {}, h("div", { class: "caption" }, h("h3", {}, "History"), this.#depth), this.#note, this.#plot.element),
    this.#table.element,
  ];

  /**
   * @param {PageContext} context
   * @param {string} subject
   * @param {() => void} dismiss
   * @throws If the subject is malformed.
   */
  constructor(context, subject, dismiss) {
    this.#context = context;
    this.subject = subject;
    this.#heading.textContent = showSpaces(parseSubject(subject));
    this.#subscription = this.#subscribe();
    this.#unwatch = context.client.watch(this.#repaint);
    this.#depth.addEventListener("change", () => {
      this.#subscription.close();
      this.#subscription = this.#subscribe();
    });

    const header = h("header", {}, this.#heading, h("button", { class: "button bare", "aria-label": "Close", onclick: dismiss }, icon("close")));
    this.element = h("aside", { class: "card detail", "aria-label": "Subject" }, header, this.#slot.element, ...this.#content);
    this.element.addEventListener("keydown", ({ key }) => key === "Escape" && dismiss());
    this.#paint();
  }

  focus() {
    this.#heading.focus();
  }

  close() {
    this.#unwatch();
    this.#subscription.close();
  }

  /** @returns {Subscription} */
  #subscribe() {
    const last = Number(this.#depth.value);
    this.#rows = [];
    this.#opened = this.#resync = undefined;

    /** @param {Message} message */
    const add = (message) => {
      // A snapshot can be older than the history before it, where later messages were not retained.
      const newer = message.type === "snapshot" ? this.#rows.filter(({ time }) => time > message.time).length : 0;
      this.#rows.splice(newer, 0, { ...message, fields: numericFields(message.data) });
      if (this.#rows.length > last) this.#rows.pop();
      this.#repaint();
    };
    /** @param {SubscriptionStatus} status */
    const onStatus = (status) => {
      if (status.state === "resynced") this.#resync = status.reason;
      this.#repaint();
    };
    return this.#context.client.subscribe(this.subject, add, { last, onStatus });
  }

  #paint() {
    const { status } = this.#subscription;
    const shown = this.#opened ?? this.#rows.at(0);
    const end = ended(status, this.subject, this.#context);
    // Content that is being loaded again stays in place, and so does the focus in it.
    if (!shown && !end && status.state !== "live" && this.#payload.textContent) return;

    const instead = end ?? (shown ? undefined : (pending(status, this.#context) ?? state("empty", "No messages", "This subject has no snapshot and no history.")));
    this.#slot.show(instead);
    for (const part of this.#content) part.hidden = !!instead;
    if (!shown) return;

    setText(this.#caption, this.#opened ? `Message of ${clock(shown.time)}` : "Latest message");
    setText(this.#payload, inFull(shown));
    setText(this.#note, this.#caveat());
    this.#note.hidden = !this.#note.textContent;
    this.#plot.show(this.#rows);
    this.#table.show([...this.#rows], this.#opened);
  }

  #caveat() {
    if (this.#resync) return `Messages may be missing here: after a break, the server could not fill the gap (${this.#resync}).`;
    return this.#rows.some(({ seq }) => !seq) ? "Standard messages have no history; these came while you watched." : "";
  }
}
