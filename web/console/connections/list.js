import { liveCard } from "../admin/card.js";
import { h, setText } from "../ui/dom.js";
import { clock, integer, showSpaces } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { listPath } from "./api.js";
import { connectionRows, disconnectButton, leftOut, literal, transportOf, update } from "./parts.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Receipt } from "../ui/receipt.js" */
/** @import { ConnectionPage, Listed } from "./api.js" */
/** @import { Done } from "./parts.js" */

const titles = ["User", "Transport", "From", "Node", "Since", "Subscriptions"];

/**
 * Lists the connections of all nodes, a page at a time.
 * @param {PageContext} context
 * @param {Receipt} receipt
 */
export function listCard(context, receipt) {
  const missing = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  const body = h("tbody");
  const head = h("tr", {}, ...titles.map((title) => h("th", { scope: "col" }, title)), h("td"));
  const table = h("table", { "aria-label": "Connections" }, h("thead", {}, head), body);
  const pager = new Pager("node by node, oldest first", () => card.refresh());
  const about = h("footer", { class: "muted" });

  /** @type {Done} */
  function done(text) {
    receipt.tell("good", text);
    card.refresh();
  }
  const show = connectionRows(body, (/** @type {Listed} */ connection) => newRow(connection, done));

  /** @param {ConnectionPage} answer */
  function draw({ connections, next_page: next, unanswered }) {
    if (!connections.length && pager.page) return pager.back();
    table.hidden = !connections.length;
    show(connections);
    pager.show(next);
    setText(missing, leftOut(unanswered));
    setText(about, connections.length ? "Choose a user to see their grants, subscriptions and recent refusals." : "Nobody is connected.");
  }

  const options = { kind: "connections", heading: h("h2", {}, "All connections"), path: () => listPath(pager.page), expects: "connections", things: "connections", draw };
  const card = liveCard(context, options, missing, table, about, pager.element);
  return card.element;
}

/**
 * @param {Listed} first
 * @param {Done} done
 */
function newRow(first, done) {
  const who = h("th", { scope: "row" });
  const cells = titles.slice(1).map((title) => h("td", { "data-label": title }));
  const element = h("tr", {}, who, ...cells, h("td", { class: "act" }, disconnectButton(first, done)));

  /** @param {Listed} connection Its user changes when it sends its token. */
  function show(connection) {
    const { user, address, node_address: node, since, subscriptions } = connection;
    update(who, [user ? h("a", { href: `#/connections?${new URLSearchParams({ user })}` }, literal(showSpaces(user))) : h("span", { class: "muted" }, "No token")]);
    [transportOf(connection), address, node, clock(since), integer(subscriptions)].forEach((text, i) => setText(cells[i], text));
  }
  return { element, show };
}
