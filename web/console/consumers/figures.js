// A consumer's figures, as both the list and the detail show them.

/** @import { Consumer } from "./api.js" */

/** @type {{ title: string, field: "pending" | "in_flight" | "acked" | "dropped" | "dead_letters", alarm?: string }[]} */
export const figures = [
  { title: "Backlog", field: "pending" },
  { title: "In flight", field: "in_flight" },
  { title: "Acked", field: "acked" },
  { title: "Dropped", field: "dropped", alarm: "danger" },
  { title: "Dead letters", field: "dead_letters", alarm: "danger" },
];

/** @type {Record<string, string | undefined>} */
const tones = { closed: "good", half_open: "warning", open: "danger", blocked: "danger", stopped: "danger" };

/** @param {Consumer} consumer */
export const breakerText = ({ breaker }) => breaker?.state.replace("_", " ") ?? "";

/** @param {Consumer} consumer */
export const breakerTone = ({ breaker }) => breaker && (tones[breaker.state] ?? "quiet");

/** @param {Consumer} consumer */
export const inTrouble = ({ dead_letters, dropped, breaker }) => dead_letters > 0 || dropped > 0 || (!!breaker && breaker.state !== "closed");
