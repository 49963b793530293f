/**
 * What a token says of itself. Only the server can tell whether that is true.
 * @typedef {object} Identity
 * @property {string | undefined} token
 * @property {string} digest Of the token, for other tabs to compare.
 * @property {string} user
 * @property {string} group Names the lock and the channel of the tabs that may share.
 */

/** Tabs with different releases of the SDK share only while this is the same. Raise it when their messages change. */
const VERSION = 1;

/** These differ between two tokens that mean the same. The last three are Entra's. Every other claim may carry rights. */
const SERIAL_CLAIMS = ["exp", "iat", "nbf", "jti", "uti", "aio", "rh"];

/**
 * @param {string[]} urls
 * @param {string | undefined} token
 * @returns {Promise<Identity>}
 */
export async function identify(urls, token) {
  const claims = readClaims(token ?? "");
  const [digest, group] = await Promise.all([hash(token ?? ""), hash(JSON.stringify([[...urls].sort(), meaningOf(claims) ?? token ?? ""]))]);
  return { token, digest, user: String(claims?.sub ?? ""), group: `tidegate-shared-${VERSION}:${group}` };
}

/**
 * @param {string} token
 * @returns {Record<string, unknown> | undefined}
 */
function readClaims(token) {
  try {
    const bytes = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))));
  } catch {
    return undefined;
  }
}

/**
 * Returns the same text for claims that mean the same, or nothing if that cannot be known.
 * @param {Record<string, unknown> | undefined} claims
 */
function meaningOf(claims) {
  if (!claims) return;
  let exact = true;
  const lasting = Object.fromEntries(Object.entries(claims).filter(([name]) => !SERIAL_CLAIMS.includes(name)));
  const text = JSON.stringify(lasting, (_, /** @type {unknown} */ value) => {
    // Two long ids may have been rounded to one number.
    if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) exact = false;
    if (!value || typeof value !== "object" || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return exact ? { claims: text } : undefined;
}

/** @param {string} text */
async function hash(text) {
  const bytes = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
  return btoa(String.fromCharCode(...bytes));
}
