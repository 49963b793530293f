// The shell: it fills the bar, and keeps open the page that the address names.

import { pages } from "./pages.js";
import { connect } from "./sdk.js";
import { showConnection } from "./status.js";
import { themeButton } from "./theme.js";
import { askForToken, token } from "./token.js";
import { h, setAttribute } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { state } from "./ui/state.js";

/** @import { OpenPage, Page } from "./pages.js" */

const [main] = document.getElementsByTagName("main");
const [nav] = document.getElementsByTagName("nav");
const pill = h("span", { class: "pill", role: "status", "aria-label": "Connection status" });
const tokenButton = h("button", { class: "button", onclick: changeToken }, icon("key"), "Token");

/** @type {{ page: Page, opened: OpenPage, lifetime: AbortController } | undefined} */
let current;

nav.after(pill, themeButton(), tokenButton);
main.replaceChildren(state("loading", "Connecting", ""));

const available = await Promise.all(pages.map((page) => page.available?.() ?? true));
const offered = pages.filter((_, i) => available[i]);
nav.append(...offered.map(({ name, title }) => h("a", { href: `#/${name}` }, title)));
addEventListener("hashchange", route);
route();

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
  const client = connect(page.anonymous ? undefined : token.get());
  const unwatch = client.watch((status) => showConnection(pill, status));
  lifetime.signal.addEventListener("abort", () => {
    unwatch();
    client.close();
  });
  client.resume();

  /** @param {Record<string, string>} params */
  const go = (params) => (location.hash = `#/${page.name}?${String(new URLSearchParams(params)).replaceAll("%2F", "/")}`);
  current = { page, lifetime, opened: page.open({ client, signal: lifetime.signal, go, askForToken: changeToken }) };
  main.replaceChildren(...current.opened.content);
  document.title = `${page.title} · Tidegate`;
  offered.forEach((other, i) => setAttribute(nav.children[i], "aria-current", other === page ? "page" : undefined));
}

function changeToken() {
  askForToken(() => {
    if (!current) return;
    open(current.page);
    route();
  });
}
