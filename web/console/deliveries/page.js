import { verbatim } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { trim } from "../ui/format.js";
import { state } from "../ui/state.js";
import { ReportCard } from "./report.js";

/** @import { OpenPage, Page, PageContext } from "../pages.js" */

/** @type {Page} */
export const page = { name: "deliveries", title: "Deliveries", open };

/**
 * The address holds the seq, so links and the Back button work.
 * @param {PageContext} context
 * @returns {OpenPage}
 */
function open(context) {
  const input = h("input", { id: "seq", required: "", inputmode: "numeric", placeholder: "42", ...verbatim });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    context.go({ seq: trim(input.value).replace(/^#/, "") });
  };
  const form = h("form", { onsubmit }, h("label", { for: "seq" }, "Seq"), input, h("button", { class: "button primary" }, "Show"));
  const place = h("div", { class: "panes" });
  /** @type {ReportCard | undefined} */
  let card;

  /** @param {URLSearchParams} params */
  function follow(params) {
    const seq = (input.value = params.get("seq") ?? "");
    card?.close();
    card = /^\d+$/.test(seq) ? new ReportCard(context, seq) : undefined;
    place.replaceChildren(card?.element ?? h("section", { class: "card report" }, instead(seq)));
  }
  return { content: [h("h1", { class: "unseen" }, "Deliveries"), h("div", { class: "toolbar" }, form), place], follow };
}

/** @param {string} seq */
function instead(seq) {
  if (seq) return state("failed", "That is not a seq", "Give the number that the publish of a guaranteed message answered.");
  return state("empty", "Who has carried out a command?", "Enter the seq of a guaranteed message, or publish one in the Explorer, to see what becomes of it at each consumer.");
}
