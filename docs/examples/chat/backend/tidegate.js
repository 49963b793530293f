import { createHmac } from "node:crypto";

const TOKEN_SECONDS = 600;

/** The back end's side of Tidegate: tokens, and calls of the HTTP API. */
export class Tidegate {
  #url;
  #secret;

  /** @param {string} url @param {string} secret The server's `auth.secret`. */
  constructor(url, secret) {
    this.#url = url;
    this.#secret = secret;
  }

  /**
   * Without `permissions` a token grants nothing, so the server asks rights.js about all that its user does.
   * @param {string} sub
   * @param {object} [permissions]
   */
  token(sub, permissions) {
    const iat = Math.floor(Date.now() / 1000);
    const parts = [{ alg: "HS256", typ: "JWT" }, { sub, iat, exp: iat + TOKEN_SECONDS, permissions }];
    const text = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    return `${text}.${createHmac("sha256", this.#secret).update(text).digest("base64url")}`;
  }

  /**
   * Publishes all or none, and returns the seq of the first.
   * @param {object[]} messages
   * @param {string} [sender] What the messages have as `from`.
   */
  async publish(messages, sender = "backend") {
    const { results } = await this.#post("/v1/publish", messages, this.token(sender, { publish: ["/**"] }));
    return /** @type {number} */ (results[0].seq);
  }

  /** Has the server ask again about a user's rights in a room. @param {string} user @param {string} room */
  recheck(user, room) {
    return this.#post("/v1/admin/recheck", { user, subject: `/rooms/${room}/**` });
  }

  /** Voids a user's tokens. The server can forget that once they have all expired. @param {string} user */
  revoke(user) {
    return this.#post("/v1/admin/revocations", { user, expires_at: Date.now() + 2 * TOKEN_SECONDS * 1000 });
  }

  /** @param {string[]} subjects */
  erase(subjects) {
    return this.#post("/v1/admin/erase", { subjects });
  }

  /** Rejects with an error whose `cause` is the server's code. @param {string} path @param {object} body */
  async #post(path, body, token = this.token("backend", { admin: true })) {
    const response = await fetch(this.#url + path, {
      method: "POST",
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(15_000),
    });
    const answer = await response.json();
    if (!response.ok) throw new Error(`POST ${path}: ${answer.error.message}`, { cause: answer.error.code });
    return answer;
  }
}
