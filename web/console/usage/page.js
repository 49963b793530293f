import { h } from "../ui/dom.js";
import { callersCard } from "./callers.js";
import { tenantsCard } from "./tenants.js";

/** @import { Page, PageContext } from "../pages.js" */

/** @type {Page} */
export const page = { name: "usage", title: "Usage", open };

/** @param {PageContext} context */
function open(context) {
  return { content: [h("h1", { class: "unseen" }, "Usage"), callersCard(context), tenantsCard(context)] };
}
