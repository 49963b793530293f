/** @import { Tidegate } from "./sdk.js" */

/**
 * @typedef {object} Page
 * @property {string} name Its address is `#/name`.
 * @property {string} title
 * @property {boolean} [anonymous] Its client goes without the token.
 * @property {() => Promise<boolean>} [available] Whether this server has a use for it.
 * @property {(context: PageContext) => OpenPage} open
 */

/**
 * @typedef {object} PageContext
 * @property {Tidegate} client The page's own. It is closed when the page is left.
 * @property {AbortSignal} signal Aborts when the page is left.
 * @property {(params: Record<string, string | undefined>, options?: { replace?: boolean }) => void} go Changes the parameters
 *   in the address, leaving out the empty ones. With `replace`, the Back button skips what they were.
 * @property {(listener: (socket: WebSocket) => void) => void} onSocket Shows each WebSocket that the client opens.
 * @property {(pattern: string) => void} retry Opens the page afresh once the server allows a pattern that it has denied.
 * @property {() => void} askForToken A new token opens the page afresh.
 */

/**
 * @typedef {object} OpenPage
 * @property {Node[]} content
 * @property {(params: URLSearchParams) => void} [follow] Gets the parameters, at first and after each change.
 */

// In the order of the navigation bar. The console opens on the first that is available.
const modules = [
  import("./fleet/page.js"),
  import("./orders/page.js"),
  import("./explorer/page.js"),
  import("./deliveries/page.js"),
  import("./overview/page.js"),
  import("./connections/page.js"),
  import("./usage/page.js"),
  import("./consumers/page.js"),
  import("./bridges/page.js"),
  import("./nodes/page.js"),
];

/** @type {Page[]} */
export const pages = (await Promise.all(modules)).map(({ page }) => page);
