import { TidegateError } from "./error.js";

/**
 * Settles as `work` does, unless the time runs out or the signal aborts first.
 * @template T
 * @param {T | PromiseLike<T>} work
 * @param {string} what Names the work in the error.
 * @param {number} timeoutMs
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export function within(work, what, timeoutMs, signal) {
  /** @type {ReturnType<typeof setTimeout>} */
  let timer;
  /** @type {() => void} */
  let abort;
  /** @type {Promise<never>} */
  const limit = new Promise((_, reject) => {
    abort = () => reject(signal?.reason);
    timer = setTimeout(() => reject(timedOut(what)), timeoutMs);
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
  });
  return Promise.race([limit, work]).finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  });
}

/** @param {string} what */
export function timedOut(what) {
  return new TidegateError("timeout", `${what} got no answer in time`);
}
