// The calls that read by HTTP, which load together on first use. They import only types from the other modules; see core.js.

export { follow, read } from "./deliveries.js";
export { history, snapshots } from "./listings.js";
export { older } from "./older.js";
export { update } from "./update.js";
