// The table of the figures by which each node is judged.

import { h, setAttribute } from "../ui/dom.js";
import { age, integer, size } from "../ui/format.js";
import { figure, UsageTable } from "../usage/table.js";
import { toneOf } from "./findings.js";

/** @import { Cell, Column } from "../usage/table.js" */
/** @import { Finding } from "./findings.js" */

/**
 * @typedef {object} Vitals
 * @property {string} address
 * @property {string} state
 * @property {{ free_bytes: number, total_bytes: number }} [disk]
 * @property {{ setting: string, used: number, limit: number }[]} [limits]
 * @property {number} [certificate_expires]
 */

/** @typedef {Vitals & { findings: Finding[], now: number }} Row */

/** @type {Cell} */
const unknown = { text: "–", tone: "quiet" };

/**
 * Returns a tone if the node has a finding of one of the kinds.
 * @param {Row} row
 * @param {RegExp} kinds
 */
function trouble({ findings }, kinds) {
  const found = findings.filter(({ kind }) => kinds.test(kind));
  return found.length ? toneOf(found) : undefined;
}

/** @type {(title: string, setting: string, format: (n: number) => string) => Column<Row>} */
const stock = (title, setting, format) => ({
  title,
  cell({ limits }) {
    const found = limits?.find((limit) => limit.setting === setting);
    return found ? figure(found.used, format, { limit: found.limit }) : unknown;
  },
});

/** @type {Record<string, string | undefined>} */
const states = { joining: "not ready", unreachable: "down" };

/** @type {Column<Row>[]} */
const columns = [
  { title: "Node", cell: ({ address }) => ({ text: address }) },
  { title: "State", cell: (row) => ({ text: states[row.state] ?? row.state, tone: trouble(row, /^(node|store)_/) }) },
  { title: "Disk free", cell: (row) => (row.disk ? { text: size(row.disk.free_bytes), note: `of ${size(row.disk.total_bytes)}`, tone: trouble(row, /^disk_/) } : unknown) },
  stock("Connections", "limits.connections", integer),
  stock("Subjects in memory", "limits.snapshot_bytes", size),
  stock("Idempotency keys", "history.idempotency_bytes", size),
  stock("Delayed messages", "history.max_bytes", size),
  {
    title: "Certificate",
    cell(row) {
      if (!row.certificate_expires) return unknown;
      const left = row.certificate_expires - row.now;
      return { text: left > 0 ? `${age(left)} left` : "expired", tone: trouble(row, /^certificate_/) };
    },
  },
];

export class VitalsTable {
  #table = new UsageTable("Nodes", columns);
  element = h("div", { class: "usage vitals" }, this.#table.element);
  /** @type {string[]} */
  #addresses = [];
  #marked = "";

  /**
   * @param {Vitals[]} nodes
   * @param {Finding[]} findings
   * @param {number} now
   */
  show(nodes, findings, now) {
    this.#table.show(nodes.map((node) => ({ ...node, now, findings: findings.filter((finding) => finding.nodes.includes(node.address)) })));
    this.#addresses = nodes.map(({ address }) => address);
    this.#paintMark();
  }

  /**
   * Points out the row of the node that a finding has linked to.
   * @param {string} address
   */
  mark(address) {
    this.#marked = address;
    this.#paintMark();
  }

  #paintMark() {
    [...this.#table.element.tBodies[0].rows].forEach((row, i) => {
      const marked = this.#addresses[i] === this.#marked;
      if (marked && !row.hasAttribute("aria-current")) requestAnimationFrame(() => row.scrollIntoView({ block: "nearest" }));
      setAttribute(row, "aria-current", marked || undefined);
    });
  }
}
