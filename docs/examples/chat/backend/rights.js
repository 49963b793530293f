// Answers Tidegate's questions at `auth.authorize_url`.

/** @import { IncomingHttpHeaders } from "node:http" */
import { createHmac, timingSafeEqual } from "node:crypto";

/**
 * Whether a request was signed with `secret` in the last five minutes.
 * @param {string} secret
 * @param {IncomingHttpHeaders} headers
 * @param {string} body
 */
export function isSigned(secret, headers, body) {
  const time = headers["webhook-timestamp"];
  const key = Buffer.from(secret.replace("whsec_", ""), "base64");
  const want = Buffer.from(`v1,${createHmac("sha256", key).update(`${headers["webhook-id"]}.${time}.${body}`).digest("base64")}`);
  const got = Buffer.from(String(headers["webhook-signature"]));
  return Math.abs(Date.now() / 1000 - Number(time)) < 300 && got.length === want.length && timingSafeEqual(got, want);
}

/**
 * Members read all of their room, and write only below their own id in it. A subject may be a pattern. Whole
 * segments are compared, so a wildcard never passes for an id.
 * @param {string} user
 * @param {string} action
 * @param {string} subject
 * @param {(room: string) => boolean} isMember
 */
export function allows(user, action, subject, isMember) {
  const [, top, id, ...rest] = subject.split("/");
  if (top === "users" && id === user) {
    return action === "subscribe" || (rest.length === 2 && rest[0] === "read" && isMember(rest[1]));
  }
  if (top !== "rooms" || !isMember(id)) return false;
  if (action === "subscribe") return true;

  const [owner, kind] = rest;
  if (owner !== user) return false;
  return kind === "messages" ? rest.length === 2 : ["here", "typing"].includes(kind) && rest.length === 3;
}
