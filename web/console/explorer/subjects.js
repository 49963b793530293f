import { serverURL } from "../sdk.js";
import { ended, isOffline, pending } from "../status.js";
import { h, oncePerFrame, setText } from "../ui/dom.js";
import { clock, count, showSpaces } from "../ui/format.js";
import { explain, state, StateSlot } from "../ui/state.js";
import { Table } from "../ui/table.js";
import { oneLine } from "./payload.js";
import { exampleSubject } from "./publish.js";
import { blame } from "./query.js";
import { Result } from "./result.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Value } from "../sdk.js" */
/** @import { Problem } from "./query.js" */
/** @import { Query } from "./result.js" */

export const refusedQuery = () => state("failed", "That query cannot be run", "The reason is beside its field.");

/** The latest value of every subject that a pattern and a query match. */
export class Subjects {
  #context;
  #query;
  #complain;
  #result;
  #table;
  #unwatch;
  #closed = false;
  /** @type {string | undefined} */
  #selected;
  #total = h("span", { class: "muted" });
  #notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  #slot = new StateSlot();
  #repaint = oncePerFrame(() => this.#paint());

  /**
   * @param {PageContext} context
   * @param {string} pattern
   * @param {Query} query
   * @param {{ open: (subject: string) => void, complain: (problem: Problem) => void }} listeners
   * @throws If the pattern is malformed.
   */
  constructor(context, pattern, query, { open, complain }) {
    this.#context = context;
    this.pattern = pattern;
    this.#query = query;
    this.#complain = complain;
    this.#result = new Result(context.client, pattern, query, this.#repaint);
    this.#unwatch = context.client.watch(this.#repaint);

    // A row can outlive its subject by a frame.
    const cell = (/** @type {(value: Value) => string} */ text) => (/** @type {string} */ subject) => {
      const value = this.#result.view.messages.get(subject);
      return value && text(value);
    };
    const qos = cell((value) => value.qos);
    this.#table = new Table({
      label: "Latest values",
      open,
      needs: (first, rows) => this.#result.cover(first, rows),
      columns: [
        { title: "Subject", class: "mono", text: showSpaces },
        { title: "Value", class: "mono muted", text: cell(oneLine) },
        { title: "QoS", text: qos, tone: qos },
        { title: "Published", class: "muted end", text: cell((value) => clock(value.time)) },
      ],
    });
    const header = h("header", {}, h("h2", {}, "Latest values"), this.#total);
    this.element = h("section", { class: "card subjects" }, header, this.#notice, this.#slot.element, this.#table.element);
    this.#paint();
  }

  /** @param {string | undefined} subject */
  select(subject) {
    this.#selected = subject;
    this.#repaint();
  }

  focus() {
    this.#table.element.focus({ preventScroll: true });
  }

  close() {
    this.#unwatch();
    this.#result.view.close();
    this.#closed = true;
  }

  #paint() {
    if (this.#closed) return;
    const { error, total } = this.#result.view;
    const instead = this.#instead();
    const stale = !instead && isOffline(this.#context.client.status);

    if (error && this.#hasQuery()) this.#complain(blame(error.message, this.#query));
    this.#slot.show(instead);
    this.#table.element.hidden = !!instead;
    this.#result.showIn(this.#table, this.#selected);
    this.element.classList.toggle("stale", stale);
    setText(this.#notice, stale ? "Offline. These are the last values seen; they catch up when the server is back." : "");
    setText(this.#total, instead ? "" : count(total, "subject"));
  }

  #hasQuery() {
    return this.#query.where !== undefined || !!this.#query.order_by;
  }

  #instead() {
    const { status, error, total } = this.#result.view;
    if (error) return this.#hasQuery() ? refusedQuery() : state("failed", "That cannot be watched", explain(error));
    const end = ended(status, this.pattern, this.#context);
    if (end || this.#result.ready) return end;
    return pending(status, this.#context) ?? (total > 0 ? state("loading", "Loading", "") : this.#empty());
  }

  #empty() {
    if (this.#query.where) return state("empty", "No subject matches", `No latest value in ${this.pattern} passes the filter. One that comes to pass it appears at once.`);
    return state("empty", "Nothing here yet", `No subject in ${this.pattern} has a value. Publish one, here or from a terminal, and it appears at once.`, example(this.pattern));
  }
}

/** @param {string} pattern */
function example(pattern) {
  const quote = (/** @type {string} */ word) => `'${word.replaceAll("'", "'\\''")}'`;
  return h("pre", { class: "code" }, `tidegate pub ${quote(exampleSubject(pattern))} '{"n":1}' --url ${quote(serverURL)}`);
}
