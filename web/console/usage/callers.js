import { liveCard } from "../admin/card.js";
import { h, setText } from "../ui/dom.js";
import { decimal, integer, showSpaces, size } from "../ui/format.js";
import { figure, UsageTable } from "./table.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Column } from "./table.js" */

/**
 * @typedef {object} Caller
 * @property {"user" | "address" | "bridge"} kind
 * @property {string} name
 * @property {number} share The largest part that it has of any limit.
 * @property {number} connections
 * @property {number} subscription_bytes
 * @property {number} query_bytes
 * @property {number} inbound_bytes
 * @property {number} outbound_bytes
 * @property {number} queued_bytes
 * @property {number} publish_rate
 * @property {number} read_rate
 * @property {number} refusal_rate
 * @property {number} cores
 */

const most = 10;

/** @type {Column<Caller>[]} */
const columns = [
  { title: "Caller", cell: ({ name, kind }) => ({ text: showSpaces(name), note: kind === "address" ? "address, no token" : kind }) },
  { title: "Share", cell: ({ share }) => ({ ...figure(100 * share, (n) => `${decimal(n)} %`), used: share }) },
  { title: "Connections", cell: (caller) => figure(caller.connections, integer) },
  { title: "Published/s", cell: (caller) => figure(caller.publish_rate, decimal) },
  { title: "Reads/s", cell: (caller) => figure(caller.read_rate, decimal) },
  { title: "Refused/s", cell: (caller) => figure(caller.refusal_rate, decimal, { tone: "danger" }) },
  { title: "Cores", cell: (caller) => figure(caller.cores, decimal) },
  { title: "Inbound", cell: (caller) => figure(caller.inbound_bytes, size) },
  { title: "Queued", cell: (caller) => figure(caller.queued_bytes, size) },
  { title: "Outbound", cell: (caller) => figure(caller.outbound_bytes, size) },
  { title: "Subscriptions", cell: (caller) => figure(caller.subscription_bytes, size) },
  { title: "Queries", cell: (caller) => figure(caller.query_bytes, size) },
];

/** @param {PageContext} context */
export function callersCard(context) {
  const table = new UsageTable("Heaviest callers", columns);
  const about = h("footer", { class: "muted" });

  /** @param {{ node: string, callers: Caller[] }} answer */
  function draw({ node, callers }) {
    table.show(callers);
    const meaning = `Of node ${node} alone. A caller's share is the largest part that it has of any limit, and the sizes are the memory that it holds.`;
    setText(about, callers.length ? meaning : `Nobody is using node ${node}.`);
  }

  const heading = h("h2", {}, "Heaviest callers");
  const path = () => `v1/admin/callers?limit=${most}`;
  return liveCard(context, { kind: "usage", heading, path, expects: "callers", things: "callers", draw }, table.element, about).element;
}
