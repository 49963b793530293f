import { liveCard } from "../admin/card.js";
import { h, setText } from "../ui/dom.js";
import { clock, count, escapeControls, integer, showSpaces } from "../ui/format.js";
import { explain } from "../ui/state.js";
import { disconnectUser, revoke, userPath } from "./api.js";
import { connectionBlock, patterns } from "./connection.js";
import { askFirst, connectionRows, leftOut, literal, transportOf, update } from "./parts.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Receipt } from "../ui/receipt.js" */
/** @import { User, UserConnection, UserEvent } from "./api.js" */
/** @import { Done } from "./parts.js" */

/**
 * Shows all that the nodes know about one user.
 * @param {PageContext} context
 * @param {string} name
 * @param {Receipt} receipt
 */
export function userCard(context, name, receipt) {
  const revoked = h("p", { class: "notice", role: "status", "data-tone": "danger" });
  const missing = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  const summary = h("p");
  const connections = h("ul", { "aria-label": "Connections" });
  const events = h("ul", { "aria-label": "Recent refusals and disconnections" });
  const about = h("footer", { class: "muted" });

  /** @type {Done} */
  function done(text, tone = "good") {
    receipt.tell(tone, text);
    card.refresh();
  }
  const showConnections = connectionRows(connections, (/** @type {UserConnection} */ connection) => connectionBlock(connection, done));

  /** @param {User} user */
  function draw(user) {
    setText(revoked, describeRevocation(user));
    setText(missing, leftOut(user.unanswered));
    setText(summary, summarize(user));
    showConnections(user.connections);
    update(events, user.events.map(eventItem));
    setText(about, user.events.length ? `Newest first.${user.events_cut ? " Older ones are left out." : ""}` : "None. A token with a bad signature counts for no user.");
  }

  const heading = h("div", { class: "title" }, h("a", { href: "#/connections" }, "All connections"), h("h2", {}, literal(showSpaces(name))));
  const top = h("div", { class: "line summary" }, summary, ...userButtons(name, done));
  const options = { kind: "connections", heading, path: () => userPath(name), expects: "events", things: "user's connections", draw };
  const card = liveCard(context, options, revoked, missing, top, connections, h("h3", { class: "band" }, "Recent refusals and disconnections"), events, about);
  return card.element;
}

/**
 * @param {string} user
 * @param {Done} done
 */
function userButtons(user, done) {
  async function disconnect() {
    const { disconnected, unanswered } = await disconnectUser(user);
    done(`Closed ${count(disconnected, "connection")}. ${leftOut(unanswered)}`.trim(), unanswered.length ? "warning" : "good");
  }
  const revokeAll = () => revoke({ user }).then(() => done("Revoked the user's tokens."));
  return [
    askFirst({ label: "Disconnect all", title: "Close all of this user's connections?", act: disconnect }, () => [
      "The connections of ", literal(user), " are closed on every node. Their clients may connect again.",
    ]),
    askFirst({ label: "Revoke user", title: "Revoke this user's tokens?", act: revokeAll }, () => [
      "Every token that ", literal(user), " has been given so far stops working, and its connections are closed. This cannot be undone, but a new token works.",
    ]),
  ];
}

/** @param {User} user */
function summarize({ connection_count: total, connections, connections_cut: cut, unanswered }) {
  if (!total) return unanswered.length ? "Not connected to any node that answered." : "Not connected.";
  return `${count(total, "connection")}.${cut ? ` These are the newest ${integer(connections.length)}.` : ""}`;
}

/** @param {User} user */
function describeRevocation({ revocation }) {
  if (!revocation) return "";
  const until = revocation.expires_at ? ` until ${clock(revocation.expires_at)}` : "";
  return `Revoked. Tokens that were issued by ${clock(revocation.time)} are refused${until}.`;
}

/** @param {UserEvent} event */
function eventItem(event) {
  const refusal = event.kind === "refusal";
  const tone = refusal ? "danger" : event.code === "closed" ? "quiet" : "warning";
  const badge = h("span", { class: "badge", "data-tone": tone }, refusal ? `${event.action} refused` : "disconnected");
  const target = event.subjects ?? [event.route, event.consumer].filter((text) => text !== undefined);
  const repeats = event.count > 1 ? ` · ${integer(event.count)} times since ${clock(event.first_time)}` : "";
  return h(
    "li",
    {},
    h("div", { class: "line" }, h("time", {}, clock(event.time)), badge, patterns(target, event.subjects_cut)),
    h("p", {}, explain(escapeControls(event.reason))),
    h("small", { class: "muted" }, `${event.code} · ${transportOf(event)} from ${event.address} · on ${event.node_address}${repeats}`),
  );
}
