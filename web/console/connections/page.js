import { verbatim } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { Receipt } from "../ui/receipt.js";
import { listCard } from "./list.js";
import { userCard } from "./user.js";

/** @import { OpenPage, Page, PageContext } from "../pages.js" */

/** @type {Page} */
export const page = { name: "connections", title: "Connections", open };

/**
 * Shows all connections or, with the parameter `user`, one user.
 * @param {PageContext} context
 * @returns {OpenPage}
 */
function open(context) {
  const name = h("input", { type: "search", "aria-label": "User", placeholder: "A user's exact name", ...verbatim });
  const form = h("form", { class: "find-user", role: "search", onsubmit }, name, h("button", { class: "button primary" }, "Find"));
  const view = h("div", { class: "slot" });
  const receipt = new Receipt();
  let shown = new AbortController();

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    context.go({ user: name.value });
  }

  /** @param {URLSearchParams} params */
  function follow(params) {
    const user = params.get("user") ?? "";
    name.value = user;
    receipt.clear();
    shown.abort();
    shown = new AbortController();
    const own = { ...context, signal: AbortSignal.any([context.signal, shown.signal]) };
    view.replaceChildren(user ? userCard(own, user, receipt) : listCard(own, receipt));
  }

  return { content: [h("h1", { class: "unseen" }, "Connections"), form, view, receipt.element], follow };
}
