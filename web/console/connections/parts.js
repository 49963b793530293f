// What the list of connections and a user's card both use.

import { openDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { escapeControls } from "../ui/format.js";
import { closeConnection } from "./api.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { Connection, Origin, Unanswered } from "./api.js" */

/** @typedef {(text: string, tone?: "good" | "warning") => void} Done Says what an action has done, and has the card ask again. */

/** @type {Record<string, string | undefined>} */
const transports = { websocket: "WebSocket", sse: "SSE", grpc: "gRPC", mqtt: "MQTT", http: "HTTP" };

/** @param {Origin} origin */
export const transportOf = ({ transport, client_id: id }) => `${transports[transport] ?? transport}${id ? ` ${escapeControls(id)}` : ""}`;

/**
 * Shows a user's own text, which must not change the direction of what is around it.
 * @param {string} text
 */
export const literal = (text) => h("bdi", { class: "literal" }, escapeControls(text));

/** @param {Unanswered[]} nodes */
export const leftOut = (nodes) => nodes.map(({ address, reason }) => `The node ${address} is left out: ${reason}.`).join(" ");

/**
 * Makes a button that asks before it acts.
 * @param {{ label: string, title: string, act: () => Promise<void> }} options
 * @param {() => Child[]} explanation
 */
export function askFirst({ label, title, act }, explanation) {
  const onclick = () => openDialog({ title, action: label, dangerous: true, submit: act }, h("p", {}, ...explanation()));
  return h("button", { class: "button small", onclick }, label);
}

/**
 * @param {Connection} connection
 * @param {Done} done
 */
export function disconnectButton({ connection }, done) {
  const act = () => closeConnection(connection).then(() => done(`Closed ${connection}.`));
  return askFirst({ label: "Disconnect", title: "Close this connection?", act }, () => [literal(connection), " is closed. Its client may connect again."]);
}

/**
 * Gives a parent new children, but keeps those that are the same, and so what is selected in them.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function update(parent, children) {
  for (const extra of [...parent.children].slice(children.length)) extra.remove();
  children.forEach((child, i) => {
    const old = parent.children.item(i);
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

/**
 * Returns a function that shows connections. Each keeps its element while it lasts, so that its buttons keep the focus.
 * @template {Connection} Item
 * @param {Element} parent
 * @param {(item: Item) => { element: Element, show: (item: Item) => void }} create
 */
export function connectionRows(parent, create) {
  /** @type {Map<string, ReturnType<typeof create>>} */
  let rows = new Map();
  return (/** @type {Item[]} */ items) => {
    const before = rows;
    rows = new Map(items.map((item) => [item.connection, before.get(item.connection) ?? create(item)]));
    for (const [name, { element }] of before) if (!rows.has(name)) element.remove();
    [...rows.values()].forEach(({ element, show }, i) => {
      show(items[i]);
      if (parent.children.item(i) !== element) parent.insertBefore(element, parent.children.item(i));
    });
  };
}
