import { within } from "./deadline.js";
import { failed } from "./error.js";
import { assertOption } from "./options.js";

/** @typedef {string | (() => string | PromiseLike<string>)} TokenOption */

/** Wide enough for a hidden tab, whose timers fire once a minute. */
const RENEWAL_MARGIN_MS = 120_000;

/**
 * The token, and when to ask for another. It goes by the lifetime that the server reports
 * and never reads a token, so the two clocks need not agree.
 */
export class Credentials {
  #source;
  #timeoutMs;
  /** @type {string | undefined} */
  #token;
  #expiresAt = 0;
  #renewAt = 0;

  /**
   * @param {TokenOption | undefined} source
   * @param {number} timeoutMs
   */
  constructor(source, timeoutMs) {
    this.renewable = typeof source === "function";
    assertOption(this.renewable || typeof (source ?? "") === "string", '"token" must be a string or a function');
    this.#source = source;
    this.#timeoutMs = timeoutMs;
  }

  get due() {
    return this.renewable && Date.now() >= this.#renewAt;
  }

  /**
   * Returns the token that was last accepted, or a new one if that is due.
   * @param {AbortSignal} signal
   */
  async get(signal) {
    if (typeof this.#source !== "function") return this.#source;
    if (!this.due) return this.#token;
    try {
      const token = await within(this.#source(), "the call", this.#timeoutMs, signal);
      assertOption(token && typeof token === "string", "it must return a token");
      this.#token = token;
      return token;
    } catch (cause) {
      this.#schedule();
      throw failed("token_failed", "the token function", cause);
    }
  }

  /** @param {number} expiresInMs */
  accept(expiresInMs) {
    this.#expiresAt = Date.now() + expiresInMs;
    this.#schedule();
  }

  clear() {
    this.#expiresAt = this.#renewAt = 0;
  }

  #schedule() {
    const left = this.#expiresAt - Date.now();
    this.#renewAt = this.#expiresAt - Math.min(Math.max(left / 2, 0), RENEWAL_MARGIN_MS);
  }
}
