/** @import { Standing } from "./api.js" */

/** @type {Record<string, [words: string, tone: string] | undefined>} */
const states = {
  live: ["live", "good"],
  catching_up: ["catching up", "quiet"],
  behind: ["behind", "danger"],
  held: ["waits for the back end", "warning"],
  paused: ["paused", "warning"],
  full: ["waits for its acks", "warning"],
};

/** A reader whose oldest unsent message has waited this long is not keeping up, although its messages are still in memory. */
const slowAfterMs = 5000;

/**
 * Returns the words and the tone of a subscription's badge.
 * @param {Standing} standing
 */
export function badgeOf({ state, lag_ms: oldest = 0, conflate_ms: conflate = 0 }) {
  if (state === "live" && oldest >= slowAfterMs + conflate) return ["reads slowly", "warning"];
  return states[state] ?? [state, "quiet"];
}
