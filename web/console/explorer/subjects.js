import { serverURL } from "../sdk.js";
import { ended, isOffline, pending } from "../status.js";
import { h, oncePerFrame, setText } from "../ui/dom.js";
import { clock, count, showSpaces } from "../ui/format.js";
import { state, StateSlot } from "../ui/state.js";
import { Table } from "../ui/table.js";
import { SortedNames } from "./names.js";
import { oneLine } from "./payload.js";
import { exampleSubject } from "./publish.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Value } from "../sdk.js" */

/** The latest value of every subject that a pattern matches. */
export class Subjects {
  #context;
  #view;
  #table;
  #unwatch;
  #names = new SortedNames();
  /** @type {string | undefined} */
  #selected;
  #total = h("span", { class: "muted" });
  #notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  #slot = new StateSlot();
  #repaint = oncePerFrame(() => this.#paint());

  /**
   * @param {PageContext} context
   * @param {string} pattern
   * @param {(subject: string) => void} open
   * @throws If the pattern is malformed.
   */
  constructor(context, pattern, open) {
    this.#context = context;
    this.pattern = pattern;
    this.#view = context.client.view(pattern);
    this.#view.watch((changed) => this.#note(changed));
    this.#unwatch = context.client.watch(this.#repaint);

    // A row can outlive its subject by a frame.
    const cell = (/** @type {(value: Value) => string} */ text) => (/** @type {string} */ subject) => {
      const value = this.#view.messages.get(subject);
      return value ? text(value) : "";
    };
    const qos = cell((value) => value.qos);
    this.#table = new Table({
      label: "Latest values",
      open,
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
    this.#view.close();
  }

  /** @param {ReadonlySet<string>} changed */
  #note(changed) {
    this.#names.update(changed, this.#view.messages);
    this.#repaint();
  }

  #paint() {
    const { status, messages } = this.#view;
    const instead = ended(status, this.pattern, this.#context) ?? (messages.size > 0 ? undefined : (pending(status, this.#context) ?? this.#empty()));
    const stale = !instead && isOffline(this.#context.client.status);

    this.#slot.show(instead);
    this.#table.element.hidden = !!instead;
    this.#table.show(this.#names.list, this.#selected);
    this.element.classList.toggle("stale", stale);
    setText(this.#notice, stale ? "Offline. These are the last values seen; they catch up when the server is back." : "");
    setText(this.#total, instead ? "" : count(this.#names.list.length, "subject"));
  }

  #empty() {
    return state("empty", "Nothing here yet", `No subject in ${this.pattern} has a value. Publish one, here or from a terminal, and it appears at once.`, example(this.pattern));
  }
}

/** @param {string} pattern */
function example(pattern) {
  const quote = (/** @type {string} */ word) => `'${word.replaceAll("'", "'\\''")}'`;
  return h("pre", { class: "code" }, `tidegate pub ${quote(exampleSubject(pattern))} '{"n":1}' --url ${quote(serverURL)}`);
}
