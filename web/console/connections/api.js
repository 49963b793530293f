// What the server says of users and their connections, and what an admin can do to them.

import { ask } from "../admin/ask.js";

/** @import { Answer } from "../admin/ask.js" */

/**
 * @typedef {object} Origin Where a client came from, and where it arrived.
 * @property {string} transport
 * @property {string} [client_id]
 * @property {string} address
 * @property {string} node_address
 */

/** @typedef {Origin & { connection: string, user: string, token_id?: string, since: number }} Connection */
/** @typedef {{ address: string, reason: string }} Unanswered */
/** @typedef {Connection & { subscriptions: number }} Listed */
/** @typedef {{ connections: Listed[], next_page: string | null, unanswered: Unanswered[] }} ConnectionPage */

/**
 * @typedef {object} Standing
 * @property {number} id
 * @property {string} kind
 * @property {string[]} subjects
 * @property {boolean} [subjects_cut]
 * @property {string} [filter]
 * @property {number} [qos]
 * @property {boolean} [where]
 * @property {number} [conflate_ms]
 * @property {string} [consumer]
 * @property {string} state
 * @property {number} lag
 * @property {string} [lag_bound]
 * @property {number} [lag_ms]
 * @property {number} [in_flight]
 */

/** @typedef {{ subscribe: string[], publish: string[], consume: string[], metrics: boolean, admin: boolean, back_end?: boolean, cut?: boolean }} Grants */
/** @typedef {Connection & { expires_at: number, grants: Grants, subscription_count: number, subscriptions: Standing[], subscriptions_cut?: boolean }} UserConnection */

/**
 * @typedef {object} Happening
 * @property {number} time
 * @property {number} count
 * @property {number} first_time
 * @property {"refusal" | "disconnection"} kind
 * @property {string} [action]
 * @property {string[]} [subjects]
 * @property {boolean} [subjects_cut]
 * @property {string} [consumer]
 * @property {string} [route]
 * @property {string} code
 * @property {string} reason
 */

/** @typedef {Origin & Happening} UserEvent */

/**
 * @typedef {object} User
 * @property {{ time: number, expires_at: number | null }} [revocation]
 * @property {number} connection_count
 * @property {UserConnection[]} connections
 * @property {boolean} [connections_cut]
 * @property {UserEvent[]} events
 * @property {boolean} [events_cut]
 * @property {Unanswered[]} unanswered
 */

/** @param {string} page */
export const listPath = (page) => `v1/admin/connections?${new URLSearchParams({ scope: "cluster", limit: "50", page })}`;

/**
 * The name goes into the query, since a path cannot carry every one.
 * @param {string} user
 */
export const userPath = (user) => `v1/admin/users?${new URLSearchParams({ user })}`;

/** @param {string} name */
export const closeConnection = (name) => change("DELETE", `v1/admin/connections/${encodeURIComponent(name)}`, "closed");

/**
 * @param {string} user
 * @returns {Promise<{ disconnected: number, unanswered: Unanswered[] }>}
 */
export const disconnectUser = (user) => change("DELETE", `v1/admin/connections?${new URLSearchParams({ user })}`, "disconnected");

/** @param {{ user: string } | { token_id?: string }} what */
export const revoke = (what) => change("POST", "v1/admin/revocations", "time", what);

/**
 * @template Body
 * @param {string} method
 * @param {string} path
 * @param {string} expects
 * @param {object} [body]
 * @returns {Promise<Body>}
 * @throws An error to show.
 */
async function change(method, path, expects, body) {
  /** @type {Answer<Body>} */
  const answer = await ask(path, { method, expects, body, patienceMs: 15_000 });
  if (answer.kind === "answered") return answer.body;
  throw new Error(answer.kind === "offline" ? "the server gave no answer, so this may or may not have happened" : answer.message);
}
