/**
 * @typedef {"bad_request" | "bad_subject" | "unauthorized" | "token_expired" | "forbidden" | "too_large"
 *   | "idempotency_conflict" | "storage_full" | "unavailable" | "expired" | "not_found" | "conflict" | "replaced"
 *   | "rate_limited" | "overloaded" | "report_gone"} ServerCode
 * @typedef {"bad_option" | "closed" | "disconnected" | "timeout" | "outbox_full"
 *   | "token_failed" | "handler_failed" | "cursor_store_failed" | "processed_store_failed" | "load_failed" | "rejected" | "postponed"} ClientCode
 * @typedef {ServerCode | ClientCode | (string & {})} ErrorCode A newer server may have more.
 * @typedef {(error: TidegateError) => void} Report
 */

/** Every failure of the SDK. Programs look at `code`, people at `message`. */
export class TidegateError extends Error {
  name = "TidegateError";
  /** @type {string | undefined} The subject of an ephemeral value that could not be set again. */
  subject;

  /**
   * @param {ErrorCode} code
   * @param {string} message
   * @param {{ cause?: unknown, index?: number, seq?: number }} [details]
   */
  constructor(code, message, details) {
    super(message, details);
    this.code = code;
    /** The message that failed a batch. */
    this.index = details?.index;
    /** In a conflict over `if_seq`: the seq of the subject's value, or 0 if it has none. A standard value has no seq. */
    this.seq = details?.seq;
  }
}

/**
 * Wraps what the application's own code threw.
 * @param {ErrorCode} code
 * @param {string} what
 * @param {unknown} cause
 */
export function failed(code, what, cause) {
  return new TidegateError(code, `${what} failed: ${cause instanceof Error ? cause.message : cause}`, { cause });
}

/**
 * Calls the application, whose faults must not stop the SDK. If the callback returns a
 * promise, so does this, and it never rejects.
 * @template T
 * @param {((value: T) => unknown) | undefined} callback
 * @param {T} value
 * @param {Report} report
 * @returns {Promise<unknown> | undefined}
 */
export function callSafely(callback, value, report) {
  const onFailure = (/** @type {unknown} */ cause) => report(failed("handler_failed", "a handler", cause));
  try {
    const result = /** @type {Partial<PromiseLike<unknown>> | undefined} */ (callback?.(value));
    if (result?.then) return Promise.resolve(result).catch(onFailure);
  } catch (cause) {
    onFailure(cause);
  }
}

/**
 * Returns the error for a use of a closed client: what closed it, if anything did.
 * @param {{ error?: TidegateError }} status
 */
export function closedError({ error }) {
  return error ?? new TidegateError("closed", "the client is closed");
}

/**
 * Returns the status of a subscription or a worker that has ended.
 * @param {TidegateError} [error]
 * @returns {{ state: "denied", error: TidegateError } | { state: "closed", error?: TidegateError }}
 */
export function finalStatus(error) {
  return error && ["forbidden", "unauthorized", "token_expired"].includes(error.code) ? { state: "denied", error } : { state: "closed", error };
}

/**
 * Throws for a module that could not be imported.
 * @param {unknown} cause
 * @returns {never}
 */
export function loadFailed(cause) {
  throw failed("load_failed", "the import", cause);
}
