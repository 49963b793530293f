// The SDK takes a refusal as final, but a server that comes back with other settings or keys may think again.

import { connect } from "./sdk.js";

const [firstPauseMs, longestPauseMs] = [1000, 5000];

/**
 * Reports whether the server lets a client connect and, given a pattern, subscribe to it.
 * @param {string | undefined} token
 * @param {string | undefined} pattern
 */
async function allows(token, pattern) {
  const client = connect(token);
  try {
    return await new Promise((resolve) => {
      client.watch(({ state }) => {
        if (state === "open" && !pattern) resolve(true);
        else if (state !== "open" && state !== "connecting") resolve(false);
      });
      if (pattern) client.subscribe(pattern, () => {}, { snapshot: "none", onStatus: ({ state }) => resolve(state === "catching_up") });
      else client.resume();
    });
  } finally {
    client.close();
  }
}

/**
 * Asks again and again, on connections of its own, and calls `allowed` once the server agrees.
 * @param {{ token: string | undefined, pattern: string | undefined, signal: AbortSignal }} request
 * @param {() => void} allowed
 */
export async function whenAllowed({ token, pattern, signal }, allowed) {
  for (let pauseMs = firstPauseMs; ; pauseMs = Math.min(2 * pauseMs, longestPauseMs)) {
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
    if (signal.aborted) return;
    if (!document.hidden && (await allows(token, pattern)) && !signal.aborted) return allowed();
  }
}
