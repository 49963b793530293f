// From the parameters in the address to a view's query. What makes no sense there is left out.

export const statuses = ["open", "packing", "shipped", "delivered"];

/** By number. */
export const tiers = new Map([[1, "Gold"], [2, "Silver"], [3, "Bronze"]]);

/** What the orders can be sorted by, each in the direction that it starts with. */
export const sorts = {
  Order: "-number",
  Customer: "customer.name",
  Tier: "customer.tier",
  Status: "status",
  Progress: "-progress",
  Units: "-units",
  Total: "-total",
  Changed: "-$time",
};

/** @param {string} term */
export const reverse = (term) => (term.startsWith("-") ? term.slice(1) : `-${term}`);

/** @param {URLSearchParams} params */
export function toQuery(params) {
  const text = (/** @type {string} */ name) => params.get(name)?.trim() ?? "";
  const number = (/** @type {string} */ name) => (text(name) && Number.isFinite(Number(text(name))) ? Number(text(name)) : undefined);
  const [search, status, tier, min, max, sort] = [text("search"), text("status"), number("tier"), number("min"), number("max"), text("sort")];

  /** @type {Record<string, unknown>} */
  const where = {};
  if (/^#?\d{7}$/.test(search)) where.number = Number(search.slice(-7));
  else if (search) where["customer.name"] = { $contains: search };
  if (statuses.includes(status)) where.status = status;
  if (tier && tiers.has(tier)) where["customer.tier"] = tier;
  if (min !== undefined || max !== undefined) where.total = { ...(min !== undefined && { $gte: min }), ...(max !== undefined && { $lte: max }) };

  const known = Object.values(sorts).some((term) => sort === term || sort === reverse(term));
  return { where: Object.keys(where).length > 0 ? where : undefined, order_by: [known ? sort : sorts.Order] };
}
