// The shell: it fills the bar, and keeps open the page that the address names.

import { pages } from "./pages.js";
import { whenAllowed } from "./recovery.js";
import { connect } from "./sdk.js";
import { isOffline, showConnection } from "./status.js";
import { themeButton } from "./theme.js";
import { askForToken, token } from "./token.js";
import { guardClicks } from "./ui/aim.js";
import { h, setAttribute } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { state } from "./ui/state.js";

/** @import { OpenPage, Page, PageContext } from "./pages.js" */

const [main] = document.getElementsByTagName("main");
const [nav] = document.getElementsByTagName("nav");
const pill = h("span", { class: "pill", role: "status", "aria-label": "Connection status" });
const tokenButton = h("button", { class: "button", onclick: changeToken }, icon("key"), "Token");

/** @type {{ page: Page, opened: OpenPage, lifetime: AbortController } | undefined} */
let current;
/** @type {Page[]} */
let offered = [];

nav.after(pill, themeButton(), tokenButton);
main.replaceChildren(state("loading", "Connecting", ""));
guardClicks();

await offer();
addEventListener("hashchange", route);
route();

/** Lists the pages that this server has a use for. One that is listed stays. */
async function offer() {
  const available = await Promise.all(pages.map((page) => offered.includes(page) || (page.available?.() ?? true)));
  const next = pages.filter((page, i) => available[i] || offered.includes(page));
  if (next.length === offered.length) return;
  offered = next;
  nav.replaceChildren(...offered.map(({ name, title }) => h("a", { href: `#/${name}` }, title)));
  markCurrent();
}

function markCurrent() {
  offered.forEach((page, i) => setAttribute(nav.children[i], "aria-current", page === current?.page ? "page" : undefined));
}

function route() {
  const [, name, query] = /^#\/([^?]*)(.*)/.exec(location.hash) ?? [];
  const page = offered.find((candidate) => candidate.name === name) ?? offered[0];
  if (page !== current?.page) open(page);
  current?.opened.follow?.(new URLSearchParams(query));
}

/** @param {Page} page */
function open(page) {
  current?.lifetime.abort();
  const lifetime = new AbortController();
  const { signal } = lifetime;
  const credentials = page.anonymous ? undefined : token.get();
  /** @type {((socket: WebSocket) => void) | undefined} */
  let socketListener;
  const client = connect(credentials, (socket) => socketListener?.(socket));

  /** @type {Set<string | undefined>} */
  const refused = new Set();
  /** @param {string} [pattern] */
  function retry(pattern) {
    if (refused.has(pattern) || (pattern && client.status.state === "closed")) return; // the connection comes first
    refused.add(pattern);
    whenAllowed({ token: credentials, pattern, signal }, () => offer().then(() => signal.aborted || reopen()));
  }

  let wasOffline = false;
  const unwatch = client.watch((status) => {
    showConnection(pill, status);
    if (status.state === "closed" && status.error?.code !== "token_expired") retry();
    if (status.state === "open" && wasOffline) offer(); // it may have come back with the demo
    wasOffline = isOffline(status) || (wasOffline && status.state === "connecting");
  });
  signal.addEventListener("abort", () => {
    unwatch();
    client.close();
  });

  /** @type {PageContext["go"]} */
  function go(params, { replace = false } = {}) {
    const given = /** @type {[string, string][]} */ (Object.entries(params).filter(([, value]) => value));
    const hash = `#/${page.name}?${String(new URLSearchParams(given)).replaceAll("%2F", "/")}`;
    if (signal.aborted || hash === location.hash) return;
    history[replace ? "replaceState" : "pushState"](null, "", hash);
    route();
  }
  const opened = page.open({ client, signal, go, retry, askForToken: changeToken, onSocket: (listener) => (socketListener = listener) });
  current = { page, lifetime, opened };
  client.resume();
  main.replaceChildren(...current.opened.content);
  document.title = `${page.title} · Tidegate`;
  markCurrent();
}

function reopen() {
  if (!current) return;
  open(current.page);
  route();
}

function changeToken() {
  askForToken(reopen);
}
