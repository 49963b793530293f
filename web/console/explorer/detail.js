import { parseSubject } from "../sdk.js";
import { ended, pending } from "../status.js";
import { h, oncePerFrame, setAttribute, setText } from "../ui/dom.js";
import { EnvelopeView } from "../ui/envelope.js";
import { clock, integer, showSpaces } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { explain, state, StateSlot } from "../ui/state.js";
import { Table } from "../ui/table.js";
import { HistoryPages } from "./paging.js";
import { inFull, oneLine } from "./payload.js";
import { Plot } from "./plot.js";
import { Turner } from "./turner.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Row } from "./history.js" */
/** @import { Turn } from "./turner.js" */

const sizes = [100, 1000, 10_000];

/** @param {string | null} text */
const toSeq = (text) => (/^[1-9]\d{0,14}$/.test(text ?? "") ? Number(text) : undefined);

/** @param {Row} row A snapshot is not named by its seq, since a whole text shares that with its last piece. */
const keyOf = (row) => (row.type === "snapshot" ? row : (row.seq ?? row));

/**
 * One subject: a page of its history, a plot of that, and one message in full.
 * Its controls only change the address, whose parameters `size`, `all`, `before`, `seq` and `field` it follows.
 */
export class Detail {
  #context;
  #where;
  #change;
  #unwatch;
  /** @type {HistoryPages | undefined} */
  #pages;
  /** The size and the filter of those pages. */
  #kind = "";
  /** @type {Row | number | undefined} The message that was opened in place of the page's newest: its seq, if it has one. */
  #opened;
  /** @type {string | undefined} */
  #field;
  /** @type {unknown} Why the page could not be turned. */
  #failure;
  #repaint = oncePerFrame(() => this.#paint());

  #heading = h("h2", { class: "mono", tabindex: -1 });
  #caption = h("h3");
  #payload = h("pre", { class: "code", tabindex: 0, role: "group", "aria-label": "Data" });
  #envelope = new EnvelopeView();
  #size = h("select", { "aria-label": "Length of history" }, ...sizes.map((value) => h("option", { value }, `${integer(value)} a page`)));
  #filtered = h("input", { type: "checkbox" });
  #mode = h("span", { class: "pill", role: "status" });
  #pause = h("button", { class: "button small", onclick: () => (this.#pages?.before ? this.#turn("newest") : this.#pin()) });
  #note = h("p", { class: "muted note", role: "status" });
  #plot = new Plot((field, replace) => this.#change({ field }, { replace }));
  #turner = new Turner((turn) => this.#turn(turn));
  #slot = new StateSlot();
  /** @type {Table<Row>} */
  #table = new Table({
    label: "History",
    open: (/** @type {Row} */ row) => this.#open(row),
    columns: [
      { title: "Published", class: "muted", text: ({ time }) => clock(time) },
      { title: "Seq", class: "mono muted", text: ({ seq }) => String(seq ?? "–") },
      { title: "Value", class: "mono", text: oneLine },
    ],
  });
  #message = h("section", {}, this.#caption, this.#payload, this.#envelope.element);
  #content = [
    h("div", { class: "glance" }, this.#message, this.#plot.element),
    h("div", { class: "caption" }, h("h3", {}, "History"), this.#mode, this.#pause, this.#size),
    this.#table.element,
    this.#note,
    this.#turner.element,
  ];

  /**
   * @param {PageContext} context
   * @param {string} subject
   * @param {Record<string, unknown> | undefined} where
   * @param {{ dismiss: () => void, change: PageContext["go"] }} address `change` leaves the other parameters as they are.
   * @throws If the subject is malformed.
   */
  constructor(context, subject, where, { dismiss, change }) {
    this.#context = context;
    this.subject = subject;
    this.#where = where;
    this.#change = change;
    this.#heading.textContent = showSpaces(parseSubject(subject));
    this.#unwatch = context.client.watch(this.#repaint);
    this.#size.addEventListener("change", () => change({ size: this.#size.selectedIndex ? this.#size.value : "", seq: "" }));
    this.#filtered.addEventListener("change", () => change({ all: this.#filtered.checked ? "" : "true", seq: "" }));
    this.#noticeReading();

    const header = h("header", {}, this.#heading, h("button", { class: "button bare", "aria-label": "Close", onclick: dismiss }, icon("close")));
    const filter = h("label", { class: "check", hidden: where ? undefined : "" }, this.#filtered, "Only the messages that match Where");
    this.element = h("aside", { class: "card detail subject", "aria-label": "Subject" }, header, filter, this.#slot.element, ...this.#content);
    this.element.addEventListener("keydown", ({ key }) => key === "Escape" && dismiss());
  }

  /** @param {URLSearchParams} params */
  follow(params) {
    const size = sizes.find((value) => String(value) === params.get("size")) ?? sizes[0];
    const where = params.has("all") ? undefined : this.#where;
    const kind = `${size} ${!!where}`;
    if (!this.#pages || kind !== this.#kind) {
      this.#pages?.close();
      this.#pages = new HistoryPages(this.#context.client, { subject: this.subject, where, size }, this.#repaint);
      this.#kind = kind;
    }
    // Before 1 is a pause among standard messages, which are gone once the page is left.
    const asked = toSeq(params.get("before"));
    const before = asked === 1 && this.#pages.before !== 1 ? undefined : asked;
    if (before !== this.#pages.before) this.#table.rewind();
    this.#pages.turnTo(before);

    this.#size.value = String(size);
    this.#filtered.checked = !!where;
    this.#opened = toSeq(params.get("seq")) ?? (typeof this.#opened === "object" ? this.#opened : undefined);
    this.#field = params.get("field") || undefined;
    this.#failure = undefined;
    this.#paint();
  }

  focus() {
    this.#heading.focus();
  }

  close() {
    this.#unwatch();
    this.#pages?.close();
    this.#pages = undefined;
  }

  /** The live page waits while the mouse is on it, and is paused by scrolling or moving in it, or in its message. */
  #noticeReading() {
    const { element: table } = this.#table;
    const pin = () => this.#pages?.before || this.#pin({ replace: true });
    table.addEventListener("pointermove", ({ pointerType }) => pointerType === "mouse" && this.#pages?.hold(true));
    table.addEventListener("pointerleave", () => this.#pages?.hold(false));
    table.addEventListener("scroll", () => table.scrollTop > 0 && pin());
    table.addEventListener("keydown", ({ key }) => /^(Arrow(Up|Down)|Page|Home|End)/.test(key) && pin());
    for (const type of ["wheel", "pointerdown"]) this.#payload.addEventListener(type, pin, { passive: true });
    this.#payload.addEventListener("keydown", ({ key }) => /^(ArrowDown|PageDown|End)$/.test(key) && pin());
  }

  /** @param {{ replace?: boolean }} [options] */
  #pin(options) {
    if (this.#pages) this.#change({ before: String(this.#pages.pin()) }, options);
  }

  /** @param {Row} row */
  #open(row) {
    const next = keyOf(row);
    this.#opened = next === this.#opened ? undefined : next;
    this.#change({ before: String(this.#pages?.pin()), seq: typeof this.#opened === "number" ? String(this.#opened) : "" });
    this.#repaint();
  }

  /** @param {Turn} turn */
  async #turn(turn) {
    const pages = this.#pages;
    if (!pages) return;
    try {
      const after = turn === "oldest" ? 0 : (pages.before ?? 1) - 1;
      const before = turn === "newest" ? undefined : turn === "older" ? pages.older : await pages.pageAfter(after);
      this.#change({ before: String(before ?? ""), seq: "" });
    } catch (error) {
      if (error instanceof DOMException) return; // another page was asked for meanwhile
      this.#failure = error;
      this.#repaint();
    }
  }

  #paint() {
    const pages = this.#pages;
    if (!pages) return;
    const { status, rows, before } = pages;
    const end = ended(status, this.subject, this.#context);
    const whole = before ? !pages.loading : status.state === "live";
    // Content that is being loaded again stays in place, and so does the focus in it.
    if (!end && !whole && !pages.error && rows.length === 0 && this.#payload.textContent) return;

    const instead = end ?? (rows.length > 0 || pages.error || pages.total?.capped || (before && whole) ? undefined : this.#nothing(pages));
    this.#slot.show(instead);
    for (const part of this.#content) part.hidden = !!instead;
    if (instead) return;

    const opened = rows.find((row) => keyOf(row) === this.#opened);
    const shown = opened ?? rows.at(0);
    this.#message.hidden = !shown;
    if (shown) setText(this.#caption, before ? `Message of ${clock(shown.time)}` : this.#filtered.checked ? "Latest match" : "Latest message");
    if (shown) setText(this.#payload, inFull(shown));
    this.#envelope.show(shown);
    setText(this.#mode, before ? "Paused" : pages.held ? "Held" : "Live");
    setAttribute(this.#mode, "data-tone", before || pages.held ? "quiet" : "good");
    setText(this.#pause, before ? "Go live" : "Pause");
    setText(this.#note, this.#caveat(pages, rows));
    this.#note.hidden = !this.#note.textContent;
    this.#table.show(rows, opened);
    this.#turner.show(pages);
    if (whole || this.#field) this.#plot.show(rows, this.#field);
  }

  /** @param {HistoryPages} pages */
  #nothing({ status, loading }) {
    const why = this.#filtered.checked ? "None of this subject's messages matches the filter." : "This subject has no snapshot and no history.";
    return pending(status, this.#context) ?? (loading ? state("loading", "Loading", "") : state("empty", "No messages", why));
  }

  /**
   * @param {HistoryPages} pages
   * @param {readonly Row[]} rows
   */
  #caveat({ error = this.#failure, resync, before, total }, rows) {
    if (error) return `History could not be read. ${explain(error)}`;
    if (total?.capped) return "This history is too long to search at once, so pages may lack matches. Without the filter they have everything.";
    if (rows.length === 0) return "History has nothing before this point. Retention may have removed it.";
    if (resync && !before) return `Messages may be missing here: after a break, the server could not fill the gap (${resync}).`;
    return rows.some(({ seq }) => !seq) ? "Standard messages have no history; these came while you watched." : "";
  }
}
