// One connection of a user: its token, its grants and its subscriptions.

import { h } from "../ui/dom.js";
import { age, clock, integer } from "../ui/format.js";
import { revoke } from "./api.js";
import { badgeOf } from "./badge.js";
import { askFirst, disconnectButton, literal, transportOf, update } from "./parts.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Grants, Standing, UserConnection } from "./api.js" */
/** @import { Done } from "./parts.js" */

/**
 * @param {UserConnection} first
 * @param {Done} done
 */
export function connectionBlock(first, done) {
  let tokenID = first.token_id; // a refresh changes it
  const act = () => revoke({ token_id: tokenID }).then(() => done("Revoked the token."));
  const revokeButton = askFirst({ label: "Revoke token", title: "Revoke this connection's token?", act }, () => [
    "The token stops working for good, and every connection that has it is closed. The user's other tokens go on.",
  ]);
  const origin = h("small", { class: "muted" }, `${first.connection} · from ${first.address} · on ${first.node_address} · since ${clock(first.since)}`);
  const title = h("div", {}, h("h3", {}, transportOf(first)), origin);
  const facts = h("dl");
  const standings = h("ul", { class: "standings", "aria-label": "Subscriptions" });
  const element = h("li", {}, h("div", { class: "line" }, title, disconnectButton(first, done), revokeButton), facts, standings);

  /** @param {UserConnection} connection */
  function show({ token_id: id = "", expires_at: expires, grants, subscriptions, subscription_count: total, subscriptions_cut: cut }) {
    tokenID = id;
    const expiry = `${clock(expires)}, in ${age(Math.max(expires - Date.now(), 0))}`;
    const number = total ? `${integer(total)}${cut ? `, of which these ${integer(subscriptions.length)} lag most` : ""}` : "None";
    update(facts, [...fact("Token", literal(id)), ...fact("Expires", expiry), ...grantFacts(grants), ...fact("Subscriptions", number)]);
    update(standings, subscriptions.map(standingItem));
  }
  return { element, show };
}

/**
 * @param {string} term
 * @param {Child} value
 */
const fact = (term, value) => [h("dt", {}, term), h("dd", {}, value)];

/** @param {Grants} grants */
function grantFacts({ subscribe, publish, consume, metrics, admin, back_end: backEnd, cut }) {
  if (admin) return fact("Grants", "Admin, which allows everything");
  const listed = (/** @type {string[]} */ names) => (names.length ? patterns(names) : "Nothing");
  const more = [metrics && "The metrics.", backEnd && "Whatever the back end allows.", cut && "More than can be shown."].filter(Boolean).join(" ");
  return [
    ...fact("May subscribe", listed(subscribe)),
    ...fact("May publish", listed(publish)),
    ...(consume.length ? fact("May consume", listed(consume)) : []),
    ...(more ? fact("Also", more) : []),
  ];
}

/**
 * @param {string[]} names
 * @param {boolean} [cut]
 */
export const patterns = (names, cut) => h("span", { class: "patterns" }, ...names.map(literal), ...(cut ? [h("span", { class: "muted" }, "and more")] : []));

/** @param {Standing} standing */
function standingItem(standing) {
  const { id, kind, subjects, filter, qos, where, conflate_ms: conflate, consumer } = standing;
  const [words, tone] = badgeOf(standing);
  const notes = [`${kind} ${id}`, filter && `QoS ${qos}`, where && "with a where", conflate && `conflated to ${age(conflate)}`].filter(Boolean).join(" · ");
  const link = consumer ? [" · ", h("a", { href: `#/consumers?${new URLSearchParams({ name: consumer })}` }, literal(consumer))] : [];
  const source = h("div", {}, filter ? patterns([filter]) : patterns(subjects, standing.subjects_cut), h("small", { class: "muted" }, notes, ...link));
  return h("li", { class: "line" }, source, h("span", {}, lagOf(standing)), h("span", { class: "badge", "data-tone": tone }, words));
}

/** @param {Standing} standing */
function lagOf({ lag, lag_bound: bound, lag_ms: oldest, in_flight: inFlight }) {
  const figure = bound ? `${bound.replace("_", " ")} ${integer(lag)}` : integer(lag);
  return `Lag ${figure}${oldest ? ` (${age(oldest)})` : ""}${inFlight ? `, ${integer(inFlight)} in flight` : ""}`;
}
