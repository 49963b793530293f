/** @import { TokenOption } from "./credentials.js" */
/** @import { Report, TidegateError } from "./error.js" */
/** @import { Session } from "./frames.js" */
/** @import { Socket } from "./link.js" */
/** @import { Server, Servers } from "./servers.js" */
import { Credentials } from "./credentials.js";
import { failed, loadFailed } from "./error.js";
import { Link } from "./link.js";
import { Listeners } from "./listeners.js";
import { assertOption } from "./options.js";
import { socketURL } from "./servers.js";

/**
 * @typedef {{ state: "idle" }
 *   | { state: "connecting", attempt: number }
 *   | { state: "open", url: string, session: Session }
 *   | { state: "waiting", attempt: number, delayMs: number, error: TidegateError }
 *   | { state: "paused" }
 *   | { state: "closed", error?: TidegateError }} ConnectionStatus
 */

/**
 * @typedef {object} ConnectionOptions
 * @property {TokenOption} [token] A function is called again before the token expires, and after a refusal.
 * @property {boolean} [shared] Use one connection for all of this user's tabs, where the browser can.
 * @property {new (url: string) => Socket} [WebSocket] For a runtime without one, such as Node.js 20.
 * @property {number} [timeoutMs] The wait for a token, a handshake or an overdue heartbeat. Default 10,000.
 * @property {number} [retryMs] The longest delay before the first retry. It doubles with each. Default 1,000.
 * @property {number} [maxRetryMs] Where the doubling ends. Default 15,000.
 */

/** A connection that ends sooner counts as a failed attempt. */
const STABLE_MS = 5000;

/** After any of these, the network may not be what it was. */
const NETWORK_EVENTS = ["online", "offline", "pagehide", "pageshow", "visibilitychange"];

/** Keeps one link open, from the first use until it is closed. */
export class Connection {
  /** @type {ConnectionStatus} Each change sets it last, because a listener may start the next change. */
  status = { state: "idle" };
  /** @type {Link | undefined} Set while the state is open. */
  link;

  #failures = 0;
  /** How far the server's clock is ahead of ours. */
  #skewMs = 0;
  /** Ends the attempt, the link or the wait that is under way. */
  #phase = new AbortController();
  /** @type {{ token: string | undefined, error: TidegateError } | undefined} */
  #refusal;
  /** @type {typeof import("./shared-socket.js") | void} */
  #sharing = undefined;

  /**
   * @param {Servers} servers
   * @param {ConnectionOptions} options
   * @param {Report} report
   */
  constructor(servers, { token, shared, WebSocket, timeoutMs = 10_000, retryMs = 1000, maxRetryMs = 15_000 }, report) {
    this.servers = servers;
    this.options = { shared, WebSocket, timeoutMs, retryMs, maxRetryMs };
    this.credentials = new Credentials(token, timeoutMs);
    /** @type {Listeners<ConnectionStatus>} */
    this.listeners = new Listeners(report);
    this.report = report;
  }

  /** Returns the time by the clock of the last server, or by ours before the first. */
  now() {
    return Date.now() + this.#skewMs;
  }

  use() {
    if (this.status.state === "idle") this.#connect();
  }

  resume() {
    if (["idle", "paused", "waiting"].includes(this.status.state)) this.#connect();
  }

  pause() {
    if (this.status.state === "closed") return;
    this.#endPhase();
    this.#failures = 0;
    this.#enter({ state: "paused" });
  }

  /** @param {TidegateError} [error] */
  close(error) {
    if (this.status.state === "closed") return;
    this.#endPhase();
    this.#enter({ state: "closed", error });
    if (error) this.report(error);
  }

  /** @param {TidegateError} [error] What has ended a subscription or a worker. It is reported, unless it has closed the client too. */
  reportEnd(error) {
    if (error && error !== /** @type {{ error?: TidegateError }} */ (this.status).error) this.report(error);
  }

  async #connect() {
    const signal = this.#beginPhase();
    this.#enter({ state: "connecting", attempt: this.#failures + 1 });
    if (signal.aborted) return;

    let token;
    try {
      token = await this.credentials.get(signal);
    } catch (cause) {
      if (signal.aborted) return;
      const error = /** @type {TidegateError} */ (cause);
      this.#retry(error);
      return this.report(error);
    }
    if (this.options.shared) this.#sharing = await import("./shared-socket.js").catch(loadFailed).catch(this.report);
    if (signal.aborted) return;
    if (this.#refusal && this.#refusal.token === token) return this.close(this.#refusal.error);

    try {
      this.#dial(this.servers.choose(), token, signal);
    } catch (cause) {
      this.close(failed("bad_option", "opening a WebSocket", cause));
    }
  }

  /**
   * @param {Server} server
   * @param {string | undefined} token
   * @param {AbortSignal} signal
   */
  #dial(server, token, signal) {
    const { WebSocket = globalThis.WebSocket, timeoutMs } = this.options;
    assertOption(WebSocket, 'there is none; give the option "WebSocket", as from ws');
    const url = socketURL(server.url);
    let openedAt = Infinity;

    const link = new Link(this.#sharing?.share(this, WebSocket, url) ?? new WebSocket(url), {
      token,
      timeoutMs,
      signal,
      credentials: this.credentials,
      report: this.report,
      onOpen: (session) => {
        openedAt = Date.now();
        this.#skewMs = session.time - openedAt;
        this.link = link;
        this.#enter({ state: "open", url, session });
      },
      onBreak: (error, closeCode, leastMs) => {
        if (Date.now() - openedAt >= STABLE_MS) this.#failures = server.failures = 0;
        this.#recover(server, link.token, error, closeCode, leastMs);
      },
    });
  }

  /**
   * @param {Server} server
   * @param {string | undefined} token
   * @param {TidegateError} error
   * @param {number | undefined} closeCode
   * @param {number} leastMs
   */
  #recover(server, token, error, closeCode, leastMs) {
    const misuse = closeCode === 4000;
    const refused = closeCode === 4003;
    const badToken = refused || closeCode === 4001;
    if (misuse || (badToken && !this.credentials.renewable)) return this.close(error);

    if (badToken) this.credentials.clear();
    else this.servers.rest(server);
    this.#refusal = refused ? { token, error } : undefined;
    this.#retry(error, leastMs);
    if (refused) this.report(error);
  }

  /** @param {TidegateError} error */
  #retry(error, leastMs = 0) {
    const { retryMs, maxRetryMs } = this.options;
    const delayMs = Math.max(leastMs, Math.min(retryMs * 2 ** this.#failures++, maxRetryMs) * (0.2 + 0.8 * Math.random()));
    const timer = setTimeout(() => this.#connect(), delayMs);
    this.#beginPhase().addEventListener("abort", () => clearTimeout(timer));
    this.#enter({ state: "waiting", attempt: this.#failures, delayMs, error });
  }

  #beginPhase() {
    this.#endPhase();
    this.#phase = new AbortController();
    const { signal } = this.#phase;
    const check = () => (this.link ? this.link.probe() : this.resume());
    for (const event of NETWORK_EVENTS) globalThis.addEventListener?.(event, check, { signal });
    return signal;
  }

  #endPhase() {
    this.link = undefined;
    this.#phase.abort();
  }

  /** @param {ConnectionStatus} status */
  #enter(status) {
    this.status = status;
    this.listeners.notify(() => this.status);
  }
}
