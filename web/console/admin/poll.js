/** @import { Answer } from "./ask.js" */

/** From one answer to the next request, so that a slow server is not asked more often. */
const pauseMs = 1000;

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
    // Only another token ends a denial, and that opens the page afresh.
    if (answer.kind !== "denied") timer = setTimeout(runWhenSeen, Math.max(pauseMs, answer.kind === "answered" ? answer.text.length / charactersPerMs : 0));
  }

  function runWhenSeen() {
    if (document.hidden) document.addEventListener("visibilitychange", run, { once: true, signal });
    else run();
  }

  run();
  return run;
}
