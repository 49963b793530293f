import { liveCard } from "../admin/card.js";
import { verbatim } from "../ui/dialog.js";
import { h, setText } from "../ui/dom.js";
import { age, count, decimal, integer, showSpaces, size, trim } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { figure, UsageTable } from "./table.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Column } from "./table.js" */

/**
 * @typedef {object} Tenant
 * @property {string} tenant Empty if its budget has no `{tenant}`.
 * @property {string} budget
 * @property {number} bytes
 * @property {number} messages
 * @property {number} subjects
 * @property {number} messages_per_second
 * @property {number} bytes_per_second
 * @property {{ publish_rate: number, max_subjects: number }} refused
 * @property {{ max_age_ms: number, max_bytes?: number, max_subjects?: number, publish_rate?: number }} limits
 */

/** @typedef {{ tenants: Tenant[], total: number, counting: boolean, next_page: string | null }} TenantPage */

const pageSize = 50;

/** @type {Column<Tenant>[]} */
const columns = [
  { title: "Tenant", cell: ({ tenant, budget }) => (tenant ? { text: showSpaces(tenant), note: budget } : { text: budget }) },
  { title: "History", cell: ({ bytes, limits }) => figure(bytes, size, { limit: limits.max_bytes }) },
  { title: "Messages", cell: ({ messages, limits }) => ({ ...figure(messages, integer), note: `kept ${age(limits.max_age_ms)}` }) },
  { title: "Subjects", cell: ({ subjects, limits }) => figure(subjects, integer, { limit: limits.max_subjects }) },
  { title: "Published/s", cell: (tenant) => figure(tenant.messages_per_second, decimal, { limit: tenant.limits.publish_rate }) },
  { title: "Data/s", cell: (tenant) => figure(tenant.bytes_per_second, size) },
  { title: "Refused", cell: refusals },
];

/** @param {Tenant} tenant */
function refusals({ refused: { publish_rate: rate, max_subjects: subjects } }) {
  const causes = [rate && `${integer(rate)} for rate`, subjects && `${integer(subjects)} for subjects`];
  return { ...figure(rate + subjects, integer, { tone: "danger" }), note: causes.filter(Boolean).join(", ") };
}

/**
 * Lists the tenants a page at a time, or those with one name.
 * @param {PageContext} context
 */
export function tenantsCard(context) {
  const table = new UsageTable("Tenants", columns);
  const about = h("footer", { class: "muted" });
  const pager = new Pager("largest history first", () => card.refresh());
  const search = h("input", { type: "search", "aria-label": "Find a tenant", placeholder: "Exact name", oninput: () => pager.restart(), ...verbatim });

  /** @param {TenantPage} answer */
  function draw(answer) {
    if (!answer.tenants.length && pager.page) return pager.back();
    table.show(answer.tenants);
    pager.show(answer.next_page);
    setText(about, describe(answer, trim(search.value)));
  }

  const heading = h("div", { class: "title" }, h("h2", {}, "Tenants"), search);
  const path = () => `v1/admin/tenants?${new URLSearchParams({ limit: String(pageSize), page: pager.page, tenant: trim(search.value) })}`;
  const card = liveCard(context, { kind: "usage", heading, path, expects: "tenants", things: "tenants", draw }, table.element, about, pager.element);
  return card.element;
}

/**
 * @param {TenantPage} answer
 * @param {string} wanted
 */
function describe({ tenants, total, counting }, wanted) {
  if (counting) return "The node has just started and is still counting, so these figures are too low.";
  if (tenants.length) return `${count(total, "tenant")}. Refusals are those of the node that answers.`;
  if (wanted) return "No tenant has exactly that name.";
  return "No tenants yet. With a budget such as /t/{tenant}/** in the setting budgets, each appears at its first publish.";
}
