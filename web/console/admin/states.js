// What an admin's page shows in place of its content.

import { tokenRemedy } from "../token.js";
import { h } from "../ui/dom.js";
import { clock } from "../ui/format.js";
import { explain, state } from "../ui/state.js";

/** @import { Failure } from "./ask.js" */

/** @param {() => void} askForToken */
export const needsAdmin = (askForToken) => denied("This page needs an admin token", "To make one, run this beside the server:", askForToken);

/** @param {number} time When the figures were last heard. */
export const staleNotice = (time) => `Offline. These are the figures of ${clock(time)}; the console keeps trying.`;

/**
 * @param {Failure} failure
 * @param {string} things What was to be listed, such as "nodes".
 * @param {() => void} askForToken
 */
export function failureState(failure, things, askForToken) {
  switch (failure.kind) {
    case "offline":
      return state("offline", "The server is out of reach", "The console keeps trying.");
    case "failed":
      return state("failed", `The ${things} cannot be listed`, explain(failure.message));
    case "denied":
      if (failure.code === "forbidden") return denied("Not allowed", `Only an admin token may list the ${things}. To make one, run this beside the server:`, askForToken);
      return denied(failure.code === "token_expired" ? "The token has expired" : "The token was refused", explain(failure.message), askForToken);
  }
}

/**
 * @param {string} title
 * @param {string} explanation
 * @param {() => void} askForToken
 */
function denied(title, explanation, askForToken) {
  return state("denied", title, explanation, h("pre", { class: "code" }, "tidegate token --user me --admin"), tokenRemedy(askForToken));
}
