import { demoIsRunning } from "../fleet/detect.js";
import { TidegateError } from "../sdk.js";
import { token } from "../token.js";
import { verbatim } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { trim } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { Receipt } from "../ui/receipt.js";
import { explain, state } from "../ui/state.js";
import { Detail } from "./detail.js";
import { askToPublish, exampleSubject } from "./publish.js";
import { Subjects } from "./subjects.js";

/** @import { Page, PageContext } from "../pages.js" */

/** @type {Page} */
export const page = { name: "explorer", title: "Explorer", open: (context) => new Explorer(context) };

/** The address holds the pattern and the open subject, so links and the Back button work. */
class Explorer {
  #context;
  /** @type {Subjects | undefined} */
  #subjects;
  /** @type {Detail | undefined} */
  #detail;
  #input = h("input", { id: "pattern", required: "", placeholder: "/stocks/**", ...verbatim });
  #receipt = new Receipt();
  #panes = h("div", { class: "explorer" });

  /** @param {PageContext} context */
  constructor(context) {
    this.#context = context;
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#input.value = trim(this.#input.value);
      context.go({ pattern: this.#input.value });
    };
    const toolbar = h(
      "div",
      { class: "toolbar" },
      h("form", { onsubmit }, h("label", { for: "pattern" }, "Pattern"), this.#input, h("button", { class: "button primary" }, "Watch")),
      h("button", { class: "button", onclick: () => this.#publish() }, icon("send"), "Publish"),
    );
    this.content = [h("h1", { class: "unseen" }, "Explorer"), toolbar, this.#panes, this.#receipt.element];
  }

  /** @param {URLSearchParams} params */
  follow(params) {
    const pattern = trim(params.get("pattern") ?? "") || (!token.get() && demoIsRunning ? "/demo/**" : "/**");
    this.#input.value = pattern;
    try {
      this.#watch(pattern);
      this.#inspect(pattern, params.get("subject") || undefined);
    } catch (error) {
      if (!(error instanceof TidegateError)) throw error;
      this.#clear();
      this.#panes.append(h("section", { class: "card subjects" }, state("failed", "That cannot be watched", explain(error))));
    }
  }

  /** @param {string} pattern */
  #watch(pattern) {
    if (pattern === this.#subjects?.pattern) return;
    this.#clear();
    this.#subjects = new Subjects(this.#context, pattern, (subject) => this.#context.go({ pattern, subject }));
    this.#panes.append(this.#subjects.element);
  }

  /**
   * @param {string} pattern
   * @param {string | undefined} subject
   */
  #inspect(pattern, subject) {
    if (subject === this.#detail?.subject) return;
    this.#detail?.close();
    this.#detail?.element.remove();
    this.#detail = subject ? new Detail(this.#context, subject, () => this.#context.go({ pattern })) : undefined;
    if (this.#detail) this.#panes.append(this.#detail.element);
    this.#subjects?.select(subject);
    (this.#detail ?? this.#subjects)?.focus();
  }

  #clear() {
    this.#subjects?.close();
    this.#detail?.close();
    this.#subjects = this.#detail = undefined;
    this.#panes.replaceChildren();
  }

  #publish() {
    const suggested = this.#detail?.subject ?? exampleSubject(trim(this.#input.value));
    askToPublish(suggested, this.#receipt);
  }
}
