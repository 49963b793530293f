// The requests of the console that are not made through the SDK.

import { serverURL } from "../sdk.js";
import { token } from "../token.js";

/**
 * @typedef {{ kind: "denied", code: string, message: string }
 *   | { kind: "failed", code?: string, message: string }
 *   | { kind: "offline" }} Failure
 */

/**
 * @template Body
 * @typedef {{ kind: "answered", body: Body, text: string } | Failure} Answer
 */

/**
 * @typedef {object} Request
 * @property {string} expects A field that tells Tidegate's answer from a proxy's.
 * @property {AbortSignal} [signal]
 * @property {string} [method]
 * @property {object} [body]
 * @property {number} [patienceMs]
 */

/** What a proxy answers for a server that is down. */
const gatewayStatuses = [502, 503, 504];

/**
 * Calls a route with the console's token, if it has one. It never rejects.
 * @template Body
 * @param {string} path Relative to the server.
 * @param {Request} request
 * @returns {Promise<Answer<Body>>}
 */
export async function ask(path, { expects, signal, method, body, patienceMs = 5000 }) {
  // `fetch` would throw for these just as it does for a lost connection.
  if (/[^ -~]/.test(token.get())) return { kind: "denied", code: "unauthorized", message: "it has characters that no token has" };
  try {
    const response = await fetch(new URL(path, serverURL), {
      method,
      headers: { ...(token.get() && { authorization: `Bearer ${token.get()}` }), ...(body && { "content-type": "application/json" }) },
      body: JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.any([AbortSignal.timeout(patienceMs), ...(signal ? [signal] : [])]),
    });
    const text = await response.text();
    const parsed = parse(text);
    if (response.status === 200 && expects in parsed) return { kind: "answered", body: /** @type {Body} */ (parsed), text };
    return failure(path, response.status, parsed.error);
  } catch {
    return { kind: "offline" };
  }
}

/**
 * @param {string} path
 * @param {number} status
 * @param {{ code: string, message: string } | undefined} error
 * @returns {Failure}
 */
function failure(path, status, error) {
  if (error?.code && (status === 401 || status === 403)) return { kind: "denied", ...error };
  if (gatewayStatuses.includes(status)) return { kind: "offline" };
  const foreign = `the answer, with status ${status}, is not Tidegate's; a proxy must pass on /${path.split("?")[0]}`;
  return { kind: "failed", code: error?.code, message: error?.message ?? foreign };
}

/**
 * @param {string} text
 * @returns {{ error?: { code: string, message: string } }}
 */
function parse(text) {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}
