// What the states of a connection and a subscription look like, on every page.

import { token, tokenRemedy } from "./token.js";
import { setAttribute, setText } from "./ui/dom.js";
import { explain, state } from "./ui/state.js";

/** @import { PageContext } from "./pages.js" */
/** @import { ConnectionStatus, SubscriptionStatus } from "./sdk.js" */

/**
 * Reports whether the server is out of reach, without flickering at each attempt.
 * @param {ConnectionStatus} status
 */
export const isOffline = (status) => status.state === "waiting" || (status.state === "connecting" && status.attempt > 1);

/**
 * @param {HTMLElement} pill
 * @param {ConnectionStatus} status
 */
export function showConnection(pill, status) {
  const [text, tone] = describe(status);
  setText(pill, text);
  setAttribute(pill, "data-tone", tone);
  setAttribute(pill, "title", status.state === "open" ? `As ${status.session.user || "anonymous"}, to node ${status.session.node}` : undefined);
}

/** @param {ConnectionStatus} status */
function describe(status) {
  if (isOffline(status)) return ["Offline", "warning"];
  if (status.state === "open") return ["Live", "good"];
  if (status.state === "paused") return ["Cut", "warning"];
  if (status.state === "closed") return ["No access", "danger"];
  return ["Connecting", "quiet"];
}

/**
 * Returns the state to show in place of a subscription's content, if it has ended. A denial is tried again.
 * @param {SubscriptionStatus} status
 * @param {string} pattern
 * @param {PageContext} context
 */
export function ended(status, pattern, { askForToken, retry }) {
  if (status.state === "closed") return state("failed", "The subscription has ended", status.error ? explain(status.error) : "");
  if (status.state !== "denied") return undefined;

  retry(pattern);
  const remedy = tokenRemedy(askForToken);
  if (status.error.code === "forbidden") return state("denied", "Not allowed", explain(status.error), remedy);
  if (!token.get()) return state("denied", "This server needs a token", "It shows nothing to callers without one.", remedy);
  return state("denied", status.error.code === "token_expired" ? "The token has expired" : "The token was refused", explain(status.error), remedy);
}

/**
 * Returns the state to show while a subscription has no content and is not yet live.
 * @param {SubscriptionStatus} status
 * @param {PageContext} context
 */
export function pending(status, { client }) {
  if (status.state === "live") return undefined;
  if (!isOffline(client.status)) return state("loading", "Loading", "");
  return state("offline", "The server is out of reach", "The console keeps trying. If a proxy is in between, check that it passes WebSockets on.");
}
