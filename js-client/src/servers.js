import { assertOption, checkOptions } from "./options.js";

/**
 * @typedef {string | URL | { url: string | URL, weight?: number }} ServerOption
 * @typedef {{ url: string | URL, weight: number, failures: number, retryAt: number }} Server
 */

const FIRST_REST_MS = 5000;
const MAX_REST_MS = 60_000;

/**
 * The servers to choose from, with a circuit breaker for each: one that fails is rested,
 * twice as long each time, and the first attempt after its rest is the probe.
 */
export class Servers {
  /** @type {Server[]} */
  #servers;
  #turn = 0;

  /** @param {readonly ServerOption[]} options */
  constructor(options) {
    this.#servers = options.map((option) => {
      const server = typeof option === "string" || option instanceof URL ? { url: option } : option;
      checkOptions(server, ["url", "weight"]);
      socketURL(server.url, "http://page"); // a relative one is fine here, even while there is no page
      return { url: server.url, weight: server.weight ?? 1, failures: 0, retryAt: 0 };
    });
  }

  urls() {
    return this.#servers.map((server) => socketURL(server.url));
  }

  /** Draws by weight among those that do not rest. If all do, they take turns. */
  choose() {
    const ready = this.#servers.filter((server) => Date.now() >= server.retryAt);
    let point = Math.random() * ready.reduce((sum, server) => sum + server.weight, 0);
    for (const server of ready) {
      point -= server.weight;
      if (point < 0) return server;
    }
    return this.#servers[this.#turn++ % this.#servers.length];
  }

  /** @param {Server} server */
  rest(server) {
    server.retryAt = Date.now() + Math.min(FIRST_REST_MS * 2 ** server.failures++, MAX_REST_MS);
  }
}

/**
 * Returns the address of the WebSocket of the server at `url`.
 * @param {string | URL} url
 * @param {string} [page] What a relative URL is relative to.
 */
export function socketURL(url, page = globalThis.location?.href) {
  let address;
  try {
    address = new URL(url, page);
  } catch {
    // What is no URL has no protocol either.
  }
  assertOption(url && address && /^(http|ws)s?:$/.test(address.protocol), `the url "${url}" must start with https://, http://, wss:// or ws://, or be relative to a page`);
  address.pathname = address.pathname.replace(/(\/v1\/ws)?\/?$/, "/v1/ws");
  address.hash = "";
  return address.href.replace(/^http/, "ws");
}
