import { h, setAttribute } from "../ui/dom.js";
import { clock } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { capital } from "./filters.js";
import { reverse, sorts, tiers } from "./query.js";

/** @import { Value } from "../sdk.js" */
/** @import { Column } from "../ui/table.js" */

/** @typedef {{ number?: unknown, status?: unknown, progress?: unknown, total?: unknown, units?: unknown, customer?: { name?: unknown, tier?: unknown } }} Order A token may have published anything. */

const money = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const tones = new Map([["open", "warning"], ["packing", "standard"], ["shipped", "good"]]);

/** @param {unknown} value */
const plain = (value) => (typeof value === "string" || typeof value === "number" ? String(value) : "–");

/** The columns of the orders, whose titles sort them. */
export class Columns {
  /**
   * @param {ReadonlyMap<string, Value>} messages
   * @param {(term: string) => void} sortBy
   */
  constructor(messages, sortBy) {
    /** @type {(subject: string) => Order} */
    const orderOf = (subject) => Object(messages.get(subject)?.data);
    const tone = (/** @type {string} */ subject) => tones.get(plain(orderOf(subject).status)) ?? "quiet";

    /** @type {(title: keyof typeof sorts, text: (order: Order, message: Value) => string, rest: Partial<Column<string>>) => Column<string> & { header: HTMLElement, term: string }} */
    const column = (title, text, rest) => ({
      title,
      term: sorts[title],
      header: h("div", { role: "columnheader", class: rest.class?.includes("end") ? "end" : undefined }, h("button", { onclick: () => sortBy(sorts[title]) }, title, icon("send"))),
      text(subject) {
        const message = messages.get(subject);
        return message && text(orderOf(subject), message);
      },
      ...rest,
    });

    this.list = [
      column("Order", ({ number }) => plain(number), { class: "mono muted" }),
      column("Customer", ({ customer }) => plain(customer?.name), { class: "name" }),
      column("Tier", ({ customer }) => tiers.get(/** @type {number} */ (customer?.tier)) ?? "–", { class: "muted" }),
      column("Status", ({ status }) => capital(plain(status)), { class: "status", tone }),
      column("Progress", ({ progress }) => `${plain(progress)} %`, {
        class: "gauge",
        tone,
        decorate: (cell, subject) => cell.style.setProperty("--share", `${parseFloat(plain(orderOf(subject).progress)) || 0}%`),
      }),
      column("Units", ({ units }) => plain(units), { class: "end", flashes: true }),
      column("Total", ({ total }) => (typeof total === "number" ? money.format(total) : "–"), { class: "end", flashes: true }),
      column("Changed", (_, { time }) => clock(time), { class: "muted end", flashes: true }),
    ];
  }

  /** @param {string} sort */
  mark(sort) {
    const direction = sort.startsWith("-") ? "descending" : "ascending";
    for (const { header, term } of this.list) setAttribute(header, "aria-sort", sort === term || sort === reverse(term) ? direction : undefined);
  }
}
