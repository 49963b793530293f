/** @import { Connection } from "./connection.js" */
/** @import { TidegateError } from "./error.js" */
/** @import { forReads } from "./load-reads.js" */
/** @import { Server } from "./servers.js" */

/** @typedef {{ status: number, body?: { error?: { code: string, message: string, retry_after_ms?: number } }, text: string, retryAfterMs: number, cause?: unknown }} Answer Its status is 0 if none came. */

/** @type {WeakMap<Connection, string | undefined>} The token of each client that has no accepted one. It serves until it is refused. */
const tokens = new WeakMap();

/** @type {Answer} */
const NO_ANSWER = { status: 0, text: "", retryAfterMs: 0 };

/**
 * Names what the calls that read by HTTP use of the modules that are always loaded.
 * @param {typeof forReads} shared
 */
export function toCore([TidegateError, checkOptions, closedError, copyQuery, parsePatterns, socketURL, toMessage, within]) {
  /** @type {(ms: number, signal: AbortSignal) => Promise<unknown>} Ends early, and without an error, if the signal aborts. */
  const sleep = (ms, signal) => within(new Promise(() => {}), "", ms, signal).catch(() => {});
  return { TidegateError, checkOptions, closedError, copyQuery, parsePatterns, sleep, socketURL, toMessage, within };
}

/** Reads from the HTTP API with a client's servers, token and patience. It needs no WebSocket. */
export class HTTPReader {
  #core;
  #connection;
  #timeoutMs;
  #signal;
  /** @type {Server | undefined} It is kept while it answers. */
  #server;

  /**
   * @param {typeof forReads} shared
   * @param {Connection} connection
   * @param {number} timeoutMs How long each `get` retries.
   * @param {AbortSignal} [signal]
   */
  constructor(shared, connection, timeoutMs, signal) {
    this.#core = toCore(shared);
    this.#connection = connection;
    this.#timeoutMs = timeoutMs;
    this.#signal = signal;
    // The client's own server is known to work.
    if (connection.status.state === "open") this.#server = { url: connection.status.url, weight: 1, failures: 0, retryAt: 0 };
  }

  /**
   * Returns the body of an answer, parsed and as text. It rejects once the signal aborts or the client is closed.
   * @param {string} path Below /v1.
   * @param {Record<string, unknown>} query
   * @param {string} expects A field that tells Tidegate's answer from a proxy's.
   * @param {number} [holdUntil] Until when the server may hold the request, by `performance.now()`.
   * @returns {Promise<{ body: object, text: string }>}
   */
  async get(path, query, expects, holdUntil = 0) {
    const ended = new AbortController();
    const check = () => {
      const { status } = this.#connection;
      if (this.#signal?.aborted) ended.abort(this.#signal.reason);
      if (status.state === "closed") ended.abort(this.#core.closedError(status));
    };
    const unwatch = this.#connection.listeners.add(check);
    this.#signal?.addEventListener("abort", check);
    check();
    try {
      return await this.#retry(path, query, expects, holdUntil, ended.signal);
    } finally {
      unwatch();
      this.#signal?.removeEventListener("abort", check);
    }
  }

  /**
   * @param {string} path
   * @param {Record<string, unknown>} query
   * @param {string} expects
   * @param {number} holdUntil
   * @param {AbortSignal} signal
   */
  async #retry(path, query, expects, holdUntil, signal) {
    const { TidegateError, sleep } = this.#core;
    const { credentials, servers, options } = this.#connection;
    let deadline = Infinity;
    let renewed = false;
    for (let failures = 0; ; failures++) {
      signal.throwIfAborted();
      const server = (this.#server ??= servers.choose());
      const token = await this.#token(signal);
      // A retry is not held, so that the end of an outage is noticed within the timeout.
      const waitMs = failures ? 0 : Math.max(0, Math.ceil(holdUntil - performance.now()));
      const url = this.#url(server, path, { ...query, wait_ms: waitMs || undefined });
      const { status, body, text, retryAfterMs, cause } = token === null ? NO_ANSWER : await this.#fetch(url, token, waitMs + options.timeoutMs, signal);
      signal.throwIfAborted();
      if (status === 200 && body && expects in body) return { body, text };

      const error = body?.error?.code ? new TidegateError(body.error.code, body.error.message) : undefined;
      renewed = status === 401 && credentials.renewable && !renewed;
      if (renewed) {
        tokens.delete(this.#connection);
        credentials.clear();
      } else if (error && status < 500 && status !== 429) {
        throw error;
      } else if (status === 414 || status === 431) {
        throw new TidegateError("too_large", "the request is too long for the server or a proxy; give fewer patterns, or a shorter query");
      } else if (token !== null) {
        servers.rest(server);
        this.#server = undefined;
      }

      deadline = Math.min(deadline, performance.now() + this.#timeoutMs);
      const left = deadline - performance.now();
      if (left <= 0) throw new TidegateError("timeout", `the request got no answer in time${status ? `; the last status was ${status}` : ""}`, { cause: error ?? cause });
      const delayMs = (body?.error?.retry_after_ms ?? retryAfterMs) + Math.min(options.retryMs * 2 ** failures, options.maxRetryMs) * (0.2 + 0.8 * Math.random());
      await sleep(Math.min(delayMs, left), signal);
    }
  }

  /**
   * Returns null if the token function fails, which is reported as it is for a connection.
   * @param {AbortSignal} signal
   */
  async #token(signal) {
    const connection = this.#connection;
    try {
      if (!connection.credentials.due || !tokens.has(connection)) tokens.set(connection, await connection.credentials.get(signal));
      return tokens.get(connection);
    } catch (error) {
      if (!signal.aborted) connection.report(/** @type {TidegateError} */ (error));
      return null;
    }
  }

  /**
   * @param {Server} server
   * @param {string} path
   * @param {Record<string, unknown>} query
   */
  #url(server, path, query) {
    const url = new URL(path, this.#core.socketURL(server.url).replace(/^ws/, "http"));
    for (const [name, value] of Object.entries(query)) {
      if (value instanceof Date) url.searchParams.set(name, String(value.getTime()));
      else if (value !== undefined && value !== null) url.searchParams.set(name, typeof value === "object" ? JSON.stringify(value) : String(value));
    }
    return url;
  }

  /**
   * @param {URL} url
   * @param {string | undefined} token
   * @param {number} timeoutMs
   * @param {AbortSignal} signal
   * @returns {Promise<Answer>}
   */
  async #fetch(url, token, timeoutMs, signal) {
    const attempt = new AbortController();
    const ask = async () => {
      const response = await fetch(url, { headers: token ? { authorization: `Bearer ${token}` } : {}, signal: attempt.signal });
      const text = await response.text();
      return { status: response.status, body: parseBody(text), text, retryAfterMs: Number(response.headers.get("retry-after")) * 1000 || 0 };
    };
    try {
      return await this.#core.within(ask(), "the request", timeoutMs, signal);
    } catch (cause) {
      attempt.abort();
      return { ...NO_ANSWER, cause };
    }
  }
}

/**
 * @param {string} text
 * @returns {Answer["body"]} Nothing if it is not JSON, as a proxy's page is not.
 */
function parseBody(text) {
  try {
    return Object(JSON.parse(text));
  } catch {
    return undefined;
  }
}
