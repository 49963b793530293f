/** @import { ErrorCode } from "./error.js" */
/** @import { MessageType, WireMessage } from "./message.js" */
/** @import { Patch } from "./patch.js" */

/**
 * @typedef {"history_trimmed" | "unknown_cursor" | "no_history"} ResyncReason
 * @typedef {{ subject: string, qos: "guaranteed" | "standard", seq?: number, duplicate: boolean }} PublishResult
 * @typedef {{ message_bytes: number, batch_bytes: number, batch_messages: number, subscriptions: number }} Limits
 */

/**
 * What the server says about a connection that it has accepted.
 * @typedef {object} Session
 * @property {string} connection
 * @property {string} node
 * @property {number} [max_ttl_ms] The longest that the server keeps an idempotency key.
 * @property {string} user
 * @property {"guaranteed" | "standard"} delivery
 * @property {number} time
 * @property {number} heartbeat_ms
 * @property {number} [expires_in_ms]
 * @property {string} [inbox]
 * @property {Limits} limits
 */

/**
 * @typedef {{ op: "error", code: ErrorCode, message: string, index?: number, seq?: number, retry: boolean, retry_after_ms?: number }} ErrorFrame
 * @typedef {{ op: "message", type: MessageType, patch?: Patch } & WireMessage} MessageFrame
 * @typedef {{ op: "synced", full: boolean, digest?: string, time?: number, sums?: string }} SyncedFrame
 * @typedef {{ op: "window", total: number, rows: (number | [from: number, count: number])[] }} WindowFrame
 * @typedef {{ id?: number, ref?: number, cursor?: string } & (
 *   | ({ op: "connected" } & Session)
 *   | { op: "refreshed", expires_in_ms: number }
 *   | { op: "subscribed", ack_timeout_ms?: number, dropped?: number }
 *   | { op: "dropped", count: number, dropped: number }
 *   | { op: "ok", results?: PublishResult[] }
 *   | { op: "paused" | "behind" | "progress" | "round" | "unsubscribed" | "ping" | "pong" }
 *   | { op: "resync", reason: ResyncReason }
 *   | { op: "published", results: PublishResult[] }
 *   | MessageFrame
 *   | SyncedFrame
 *   | WindowFrame
 *   | ErrorFrame
 * )} Frame
 */

/**
 * Returns how long to wait after an error that may pass. The jitter keeps clients from returning together.
 * @param {ErrorFrame} frame
 */
export function retryDelay({ retry_after_ms: delayMs = 1000 }) {
  return delayMs * (1 + Math.random());
}

/**
 * Tells whether the server turned a request away to spare itself or others. None of it has then taken effect.
 * @param {ErrorFrame} frame
 */
export function isHeldBack({ code }) {
  return code === "rate_limited" || code === "overloaded";
}
