import { needsAdmin } from "../admin/states.js";
import { token } from "../token.js";
import { h } from "../ui/dom.js";
import { ConsumerDetail } from "./detail.js";
import { ConsumerList } from "./list.js";

/** @import { OpenPage, Page, PageContext } from "../pages.js" */

/** @type {Page} */
export const page = { name: "consumers", title: "Consumers", open };

/**
 * The address holds the open consumer, so links and the Back button work.
 * @param {PageContext} context
 * @returns {OpenPage}
 */
function open(context) {
  const title = h("h1", { class: "unseen" }, "Consumers");
  if (!token.get()) return { content: [title, h("section", { class: "card whole" }, needsAdmin(context.askForToken))] };

  const list = new ConsumerList(context);
  const panes = h("div", { class: "panes" }, list.element);
  /** @type {ConsumerDetail | undefined} */
  let detail;

  /** @param {URLSearchParams} params */
  function follow(params) {
    const name = params.get("name") || undefined;
    if (name === detail?.name) return;
    detail?.close();
    detail = name ? new ConsumerDetail(context, name, list.refresh) : undefined;
    if (detail) panes.append(detail.element);
    list.select(name);
    detail?.focus();
  }
  return { content: [title, panes], follow };
}
