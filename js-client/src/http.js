/** @import { Connection } from "./connection.js" */
/** @import { forDeliveries } from "./core.js" */
/** @import { TidegateError } from "./error.js" */
/** @import { Server } from "./servers.js" */

/** @typedef {{ status: number, body?: { error?: { code: string, message: string, retry_after_ms?: number } }, retryAfterMs: number, cause?: unknown }} Answer Its status is 0 if none came. */

/** @type {WeakMap<Connection, string | undefined>} The token of each client that has no accepted one. It serves until it is refused. */
const tokens = new WeakMap();

/** @type {Answer} */
const NO_ANSWER = { status: 0, retryAfterMs: 0 };

/** Reads from the HTTP API with a client's servers, token and patience. It needs no WebSocket. */
export class HTTPReader {
  #core;
  #connection;
  #timeoutMs;
  #signal;
  /** @type {Server | undefined} It is kept while it answers. */
  #server;

  /**
   * @param {typeof forDeliveries} core
   * @param {Connection} connection
   * @param {number} timeoutMs How long each `get` retries.
   * @param {AbortSignal} [signal]
   */
  constructor([TidegateError, , closedError, socketURL, within], connection, timeoutMs, signal) {
    this.#core = { TidegateError, closedError, socketURL, within };
    this.#connection = connection;
    this.#timeoutMs = timeoutMs;
    this.#signal = signal;
  }

  /**
   * Returns the body of an answer. It rejects once the signal aborts or the client is closed.
   * @param {string} path Below /v1.
   * @param {Record<string, string | number | undefined>} query
   * @param {string} expects A field that tells Tidegate's answer from a proxy's.
   * @param {number} [holdUntil] Until when the server may hold the request, by `performance.now()`.
   * @returns {Promise<unknown>}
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
   * @param {Record<string, string | number | undefined>} query
   * @param {string} expects
   * @param {number} holdUntil
   * @param {AbortSignal} signal
   */
  async #retry(path, query, expects, holdUntil, signal) {
    const { TidegateError, within } = this.#core;
    const { credentials, servers, options } = this.#connection;
    let deadline = Infinity;
    let renewed = false;
    for (let failures = 0; ; failures++) {
      signal.throwIfAborted();
      const server = (this.#server ??= servers.choose());
      const token = await this.#token(signal);
      // A retry is not held, so that the end of an outage is noticed within the timeout.
      const waitMs = failures ? 0 : Math.max(0, Math.ceil(holdUntil - performance.now()));
      const url = this.#url(server, path, { ...query, wait_ms: waitMs });
      const { status, body, retryAfterMs, cause } = token === null ? NO_ANSWER : await this.#fetch(url, token, waitMs + options.timeoutMs, signal);
      signal.throwIfAborted();
      if (status === 200 && body && expects in body) return body;

      const error = body?.error?.code ? new TidegateError(body.error.code, body.error.message) : undefined;
      renewed = status === 401 && credentials.renewable && !renewed;
      if (renewed) {
        tokens.delete(this.#connection);
        credentials.clear();
      } else if (error && status < 500 && status !== 429) {
        throw error;
      } else if (token !== null) {
        servers.rest(server);
        this.#server = undefined;
      }

      deadline = Math.min(deadline, performance.now() + this.#timeoutMs);
      const left = deadline - performance.now();
      if (left <= 0) throw new TidegateError("timeout", `the report got no answer in time${status ? `; the last status was ${status}` : ""}`, { cause: error ?? cause });
      const delayMs = (body?.error?.retry_after_ms ?? retryAfterMs) + Math.min(options.retryMs * 2 ** failures, options.maxRetryMs) * (0.2 + 0.8 * Math.random());
      await within(new Promise(() => {}), "", Math.min(delayMs, left), signal).catch(() => {}); // a sleep that the signal ends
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
   * @param {Record<string, string | number | undefined>} query
   */
  #url(server, path, query) {
    const url = new URL(path, this.#core.socketURL(server.url).replace(/^ws/, "http"));
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, String(value ?? ""));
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
      return { status: response.status, body: Object(await response.json().catch(() => {})), retryAfterMs: Number(response.headers.get("retry-after")) * 1000 || 0 };
    };
    try {
      return await this.#core.within(ask(), "the request", timeoutMs, signal);
    } catch (cause) {
      attempt.abort();
      return { ...NO_ANSWER, cause };
    }
  }
}
