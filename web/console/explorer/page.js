import { demoIsRunning } from "../fleet/detect.js";
import { TidegateError } from "../sdk.js";
import { token } from "../token.js";
import { h } from "../ui/dom.js";
import { trim } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { Receipt } from "../ui/receipt.js";
import { explain, state } from "../ui/state.js";
import { Detail } from "./detail.js";
import { askToPublish, exampleSubject } from "./publish.js";
import { parseQuery, QueryForm } from "./query.js";
import { refusedQuery, Subjects } from "./subjects.js";

/** @import { Page, PageContext } from "../pages.js" */
/** @import { QueryText } from "./query.js" */

/** @type {Page} */
export const page = { name: "explorer", title: "Explorer", open: (context) => new Explorer(context) };

/** The address holds the query, the open subject and the place in its history, so links and the Back button work. */
class Explorer {
  #context;
  /** @type {Subjects | undefined} */
  #subjects;
  /** @type {Detail | undefined} */
  #detail;
  /** @type {QueryText} */
  #text = { pattern: "", where: "", order: "" };
  #params = new URLSearchParams();
  #form;
  #receipt = new Receipt();
  #panes = h("div", { class: "explorer" });

  /** @param {PageContext} context */
  constructor(context) {
    this.#context = context;
    const publish = h("button", { class: "button", type: "button", onclick: () => this.#publish() }, icon("send"), "Publish");
    this.#form = new QueryForm((text) => context.go(text), publish);
    this.content = [h("h1", { class: "unseen" }, "Explorer"), this.#form.element, this.#panes, this.#receipt.element];
  }

  /** @param {URLSearchParams} params */
  follow(params) {
    const [pattern, where, order] = ["pattern", "where", "order"].map((name) => trim(params.get(name) ?? ""));
    this.#params = params;
    try {
      this.#watch({ pattern: pattern || (!token.get() && demoIsRunning ? "/demo/**" : "/**"), where, order });
      if (this.#subjects) this.#inspect(params.get("subject") || undefined);
    } catch (error) {
      if (!(error instanceof TidegateError)) throw error;
      this.#showOnly(state("failed", "That cannot be watched", explain(error)));
    }
  }

  /** @param {QueryText} text */
  #watch(text) {
    if (this.#subjects && JSON.stringify(text) === JSON.stringify(this.#text)) return;
    const { problem, ...query } = parseQuery(text);
    this.#text = text;
    this.#form.show(text);
    this.#form.complain(problem);
    if (problem) return this.#showOnly(refusedQuery());

    this.#clear();
    this.#subjects = new Subjects(this.#context, text.pattern, query, {
      open: (subject) => this.#context.go({ ...text, subject }),
      complain: (problem) => this.#form.complain(problem),
    });
    this.#panes.append(this.#subjects.element);
  }

  /** @param {string | undefined} subject */
  #inspect(subject) {
    const changed = subject !== this.#detail?.subject;
    if (changed) {
      this.#detail?.close();
      this.#detail?.element.remove();
      this.#detail = subject ? this.#newDetail(subject) : undefined;
      if (this.#detail) this.#panes.append(this.#detail.element);
      this.#subjects?.select(subject);
    }
    this.#detail?.follow(this.#params);
    if (changed) (this.#detail ?? this.#subjects)?.focus();
  }

  /** @param {string} subject */
  #newDetail(subject) {
    return new Detail(this.#context, subject, parseQuery(this.#text).where, {
      dismiss: () => this.#context.go(this.#text),
      change: (part, options) => this.#context.go({ ...Object.fromEntries(this.#params), ...part }, options),
    });
  }

  /** @param {HTMLElement} reason */
  #showOnly(reason) {
    this.#clear();
    this.#panes.append(h("section", { class: "card subjects" }, reason));
  }

  #clear() {
    this.#subjects?.close();
    this.#detail?.close();
    this.#subjects = this.#detail = undefined;
    this.#panes.replaceChildren();
  }

  #publish() {
    const suggested = this.#detail?.subject ?? exampleSubject(this.#form.text.pattern);
    askToPublish(suggested, this.#receipt);
  }
}
