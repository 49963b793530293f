/** @import { IncomingMessage, RequestListener, ServerResponse } from "node:http" */
import { readdirSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";

import { reply } from "./bot.js";
import { Directory, Refusal } from "./directory.js";
import { allows, isSigned } from "./rights.js";
import { Tidegate } from "./tidegate.js";

const PAGE = join(import.meta.dirname, "../page");
/** @type {Record<string, string>} */
const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript" };
const MAX_BODY = 1 << 20;

/**
 * Serves the page, its calls under /api/, and Tidegate's questions at /authorize.
 * @param {{ url: string, tokenSecret: string, authorizeSecret: string }} settings
 * @returns {RequestListener}
 */
export function routes({ url, tokenSecret, authorizeSecret }) {
  const tidegate = new Tidegate(url, tokenSecret);
  const directory = new Directory(tidegate);
  const files = new Set(readdirSync(PAGE));
  const policy = `default-src 'self' ${url} ${url.replace("http", "ws")}; img-src data:; frame-ancestors 'none'`;
  /** @type {Promise<unknown>} Calls take turns, as transactions would, so that none publishes for a user who has just been erased. */
  let turn = Promise.resolve();

  /** @param {string} path @param {string} session @param {Record<string, unknown>} body */
  async function call(path, session, body) {
    if (path === "/api/sign-in") return directory.signIn(nameIn(body)).session;
    const user = directory.userOf(session);
    const room = () => directory.roomOf(user, String(body.room));
    switch (path) {
      case "/api/me": return { id: user.id, name: user.name, url };
      case "/api/token": return directory.tokenFor(user);
      case "/api/create-room": return directory.createRoom(user, nameIn(body));
      case "/api/add": return directory.add(room(), nameIn(body));
      case "/api/remove": return directory.remove(room(), nameIn(body));
      case "/api/ask": return reply(tidegate, room().id, user.id);
      case "/api/delete-account": return directory.deleteAccount(user);
      default: throw new Refusal(404, "There is no such call.");
    }
  }

  /** @param {IncomingMessage} request @param {string} path */
  async function post(request, path) {
    const body = await readBody(request);
    if (path === "/authorize") { // takes no turn, since a call may be waiting for its recheck
      if (!isSigned(authorizeSecret, request.headers, body)) throw new Refusal(401, "The signature is wrong.");
      const { user, action, subjects } = /** @type {{ user: string, action: string, subjects: string[] }} */ (JSON.parse(body));
      const allow = subjects.every((subject) => allows(user, action, subject, (room) => directory.isMember(user, room)));
      return { allow, ttl_ms: 60_000 };
    }
    const session = request.headers.authorization?.replace("Bearer ", "") ?? "";
    const result = turn.then(() => call(path, session, parse(body)));
    turn = result.catch(() => {});
    return result;
  }

  /** @param {ServerResponse} response @param {string} file */
  function get(response, file) {
    if (file === "sdk/tidegate.js") return response.writeHead(302, { location: `${url}/${file}` }).end();
    if (!files.has(file)) return response.writeHead(404).end();
    const content = readFileSync(join(PAGE, file));
    response.writeHead(200, { "content-type": `${TYPES[extname(file)]}; charset=utf-8`, "content-security-policy": policy }).end(content);
  }

  return async (request, response) => {
    const [path] = String(request.url).split("?");
    /** @param {number} status @param {unknown} value */
    const send = (status, value) => response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value ?? null));
    try {
      if (request.method === "POST") send(200, await post(request, path));
      else get(response, path.slice(1) || "index.html");
    } catch (error) {
      if (error instanceof Refusal) return send(error.status, error.message);
      console.error(error);
      send(500, "That did not work. Try again.");
    }
  };
}

/** @param {IncomingMessage} request */
async function readBody(request) {
  let body = "";
  for await (const piece of request.setEncoding("utf8")) {
    body += piece;
    if (body.length > MAX_BODY) throw new Refusal(413, "The request is too large.");
  }
  return body;
}

/** @param {string} body @returns {Record<string, unknown>} */
function parse(body) {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    throw new Refusal(400, "The body must be JSON.");
  }
}

/** @param {Record<string, unknown>} body */
function nameIn({ name }) {
  const text = typeof name === "string" ? name.trim().normalize() : "";
  if (!/^[^\p{Cc}\p{Cs}]{1,40}$/u.test(text)) throw new Refusal(400, "A name has 1 to 40 characters.");
  return text;
}
