import { token } from "../token.js";
import { h, setText } from "../ui/dom.js";
import { clock } from "../ui/format.js";
import { explain, state, StateSlot } from "../ui/state.js";
import { askForNodes } from "./ask.js";
import { NodeList } from "./list.js";

/** @import { Page, PageContext } from "../pages.js" */
/** @import { Answer } from "./ask.js" */

/** @type {Page} */
export const page = { name: "nodes", title: "Nodes", open };

/** From one answer to the next request, so that a slow server is not asked more often. */
const pauseMs = 1000;

const aboutCluster = "Lag is the number of stream messages that a node has yet to apply. An unreachable node shows its last figures, which the totals leave out.";
const aboutOne = "This server runs alone. Give several the same cluster.nats_urls, and they are all listed here.";

/** @param {PageContext} context */
function open({ signal, askForToken }) {
  const name = h("h2");
  const header = h("header", {}, name, h("span", { class: "muted" }, "Updated every second"));
  const notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  const slot = new StateSlot();
  const list = new NodeList();
  const about = h("footer", { class: "muted" });
  const card = h("section", { class: "card nodes" }, header, notice, slot.element, list.element, about);
  let listedAt = 0;

  /** @param {Answer} answer */
  function show(answer) {
    if (answer.kind === "listed") {
      const { cluster } = answer.listing;
      listedAt = Date.now();
      setText(name, cluster ? `Cluster ${cluster}` : "Single node");
      setText(about, cluster ? aboutCluster : aboutOne);
      list.show(answer.listing);
    }
    const stale = answer.kind === "offline" && listedAt > 0;
    card.classList.toggle("stale", stale);
    setText(notice, stale ? `Offline. These are the figures of ${clock(listedAt)}; the console keeps trying.` : "");
    slot.show(stale ? undefined : instead(answer, askForToken));
  }

  async function poll() {
    const answer = await askForNodes(token.get(), signal);
    if (signal.aborted) return;
    show(answer);
    // Only another token ends a denial, and that opens the page afresh.
    if (answer.kind !== "denied") setTimeout(poll, pauseMs);
  }

  if (token.get()) {
    slot.show(state("loading", "Loading", ""));
    poll();
  } else {
    slot.show(denied("This page needs an admin token", "To make one, run this beside the server:", askForToken));
  }
  return { content: [h("h1", { class: "unseen" }, "Nodes"), card] };
}

/**
 * Returns the state to show in place of the list, if the answer has none.
 * @param {Answer} answer
 * @param {() => void} askForToken
 */
function instead(answer, askForToken) {
  switch (answer.kind) {
    case "listed":
      return undefined;
    case "offline":
      return state("offline", "The server is out of reach", "The console keeps trying.");
    case "failed":
      return state("failed", "The nodes cannot be listed", explain(answer.message));
    case "denied":
      if (answer.code === "forbidden") return denied("Not allowed", "Only an admin token may list the nodes. To make one, run this beside the server:", askForToken);
      return denied(answer.code === "token_expired" ? "The token has expired" : "The token was refused", explain(answer.message), askForToken);
  }
}

/**
 * @param {string} title
 * @param {string} explanation
 * @param {() => void} askForToken
 */
function denied(title, explanation, askForToken) {
  const remedy = h("button", { class: "button primary", onclick: askForToken }, token.get() ? "Use another token" : "Use a token");
  return state("denied", title, explanation, h("pre", { class: "code" }, "tidegate token --user me --admin"), remedy);
}
