import { isOffline } from "../status.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Answer } from "./ask.js" */

/** From one answer to the next request, so that a slow server is not asked more often. */
const pauseMs = 1000;

/** A long answer, as of 1,000 consumers with many patterns, is asked for less often. */
const charactersPerMs = 500;

/**
 * Asks again and again until the signal aborts, except while the tab is hidden.
 * @template Body
 * @param {() => Promise<Answer<Body>>} request
 * @param {(answer: Answer<Body>) => void} show
 * @param {Pick<PageContext, "client" | "signal">} context
 * @returns {() => void} Asks now, and discards an answer that is on its way.
 */
export function poll(request, show, { client, signal }) {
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
    // A denial stands until another token opens the page afresh, or the server has been away.
    if (answer.kind !== "denied") timer = setTimeout(runWhenSeen, Math.max(pauseMs, answer.kind === "answered" ? answer.text.length / charactersPerMs : 0));
  }

  function runWhenSeen() {
    if (document.hidden) document.addEventListener("visibilitychange", run, { once: true, signal });
    else run();
  }

  let wasOffline = false;
  const unwatch = client.watch((status) => {
    wasOffline ||= isOffline(status);
    if (status.state !== "open" || !wasOffline) return;
    wasOffline = false;
    run();
  });
  signal.addEventListener("abort", unwatch);

  run();
  return run;
}
