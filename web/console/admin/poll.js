/** @import { Answer } from "./ask.js" */

/** From one answer to the next request, so that a slow server is not asked more often. */
const pauseMs = 1000;

/** A server that comes back with other keys or settings may accept what it has denied. */
const deniedPauseMs = 5000;

/** A long answer, as of 10,000 consumers, is asked for less often. */
const charactersPerMs = 500;

/**
 * Asks again and again until the signal aborts, except while the tab is hidden.
 * @template Body
 * @param {() => Promise<Answer<Body>>} request
 * @param {(answer: Answer<Body>) => void} show
 * @param {AbortSignal} signal
 * @returns {() => void} Asks now, and discards an answer that is on its way.
 */
export function poll(request, show, signal) {
  let round = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;

  async function run() {
    const mine = ++round;
    clearTimeout(timer);
    if (signal.aborted) return;
    const answer = await request();
    if (signal.aborted || mine !== round) return;
    show(answer);
    if (answer.kind === "answered") timer = setTimeout(runWhenSeen, Math.max(pauseMs, answer.text.length / charactersPerMs));
    else if (answer.kind !== "denied") timer = setTimeout(runWhenSeen, pauseMs);
    else if (answer.code !== "token_expired") timer = setTimeout(runWhenSeen, deniedPauseMs);
  }

  function runWhenSeen() {
    if (document.hidden) document.addEventListener("visibilitychange", run, { once: true, signal });
    else run();
  }

  run();
  return run;
}
