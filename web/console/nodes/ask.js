// The one request of the console that is not made through the SDK.

import { serverURL } from "../sdk.js";

/**
 * @typedef {object} ServerNode
 * @property {string} node
 * @property {string} address
 * @property {string} state `ready`, `joining` or `unreachable`.
 * @property {number} connections
 * @property {number} seq
 * @property {number} lag
 * @property {boolean} self
 */

/**
 * @typedef {{ cluster?: string, nodes: ServerNode[] }} Listing A single node has no `cluster`.
 * @typedef {{ kind: "listed", listing: Listing }
 *   | { kind: "denied", code: string, message: string }
 *   | { kind: "failed", message: string }
 *   | { kind: "offline" }} Answer
 */

const patienceMs = 5000;

/** What a proxy answers for a server that is down. */
const gatewayStatuses = [502, 503, 504];

/**
 * Asks the server for its nodes. It never rejects.
 * @param {string} token
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export async function askForNodes(token, signal) {
  // `fetch` would throw for these just as it does for a lost connection.
  if (/[^ -~]/.test(token)) return { kind: "denied", code: "unauthorized", message: "it has characters that no token has" };
  try {
    const response = await fetch(new URL("v1/admin/nodes", serverURL), {
      headers: { authorization: `Bearer ${token}` },
      cache: "no-store",
      signal: AbortSignal.any([signal, AbortSignal.timeout(patienceMs)]),
    });
    return judge(response.status, await response.text());
  } catch {
    return { kind: "offline" };
  }
}

/**
 * @param {number} status
 * @param {string} text
 * @returns {Answer}
 */
function judge(status, text) {
  const { cluster, nodes, error } = parse(text);
  if (status === 200 && Array.isArray(nodes)) return { kind: "listed", listing: { cluster, nodes } };
  if (error?.code && (status === 401 || status === 403)) return { kind: "denied", ...error };
  if (gatewayStatuses.includes(status)) return { kind: "offline" };
  return { kind: "failed", message: error?.message ?? `the answer, with status ${status}, is not Tidegate's; a proxy must pass on /v1/admin/nodes` };
}

/**
 * @param {string} text
 * @returns {Partial<Listing> & { error?: { code: string, message: string } }}
 */
function parse(text) {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}
