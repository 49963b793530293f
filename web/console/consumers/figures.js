// A consumer's figures, as both the list and the detail show them.

import { age, integer, showSpaces } from "../ui/format.js";

/** @import { Consumer } from "./api.js" */

/**
 * @typedef {object} Figure
 * @property {string} title
 * @property {"pending" | "delayed" | "oldest_age_ms" | "in_flight" | "acked" | "cancelled" | "dropped" | "dead_letters"} field
 * @property {(n: number) => string} format
 * @property {string} [alarm] Its tone when it is not zero.
 */

/** @type {Figure[]} */
export const figures = [
  { title: "Backlog", field: "pending", format: integer },
  { title: "Delayed", field: "delayed", format: integer },
  { title: "Oldest", field: "oldest_age_ms", format: (ms) => (ms ? age(ms) : "–") },
  { title: "In flight", field: "in_flight", format: integer },
  { title: "Acked", field: "acked", format: integer },
  { title: "Cancelled", field: "cancelled", format: integer },
  { title: "Dropped", field: "dropped", format: integer, alarm: "danger" },
  { title: "Dead letters", field: "dead_letters", format: integer, alarm: "danger" },
];

/** @param {Consumer} consumer */
export const patterns = ({ subject, subjects = [] }) => (subject ? [subject] : subjects).map(showSpaces);

/** @param {Consumer} consumer */
export function target({ name, breaker, bridge, workers, when_full }) {
  if (when_full !== "end") return bridge ? `the bridge ${bridge.name}` : breaker ? "a webhook" : `workers (${integer(workers)} connected)`;
  return name.startsWith("mqtt/") ? `an MQTT session (${workers ? "connected" : "absent"})` : `an MQTT share group (${integer(workers)} connected)`;
}

/** @type {Record<string, string | undefined>} */
const tones = { closed: "good", half_open: "warning", open: "danger", blocked: "danger", stopped: "danger" };

/** @param {Consumer} consumer */
export const breakerText = ({ breaker }) => breaker?.state.replace("_", " ") ?? "";

/** @param {Consumer} consumer */
export const breakerTone = ({ breaker }) => breaker && (tones[breaker.state] ?? "quiet");

/** @param {Consumer} consumer */
export const inTrouble = ({ dead_letters, dropped, warning, breaker, when_full }) =>
  dead_letters > 0 || (dropped > 0 && when_full !== "end") || !!warning || (!!breaker && breaker.state !== "closed");
