import { ask } from "../admin/ask.js";
import { poll } from "../admin/poll.js";
import { failureState, needsAdmin, staleNotice } from "../admin/states.js";
import { token } from "../token.js";
import { h, setText } from "../ui/dom.js";
import { state, StateSlot } from "../ui/state.js";
import { NodeList } from "./list.js";

/** @import { Answer } from "../admin/ask.js" */
/** @import { Page, PageContext } from "../pages.js" */
/** @import { Listing } from "./list.js" */

/** @type {Page} */
export const page = { name: "nodes", title: "Nodes", open };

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

  /** @param {Answer<Listing>} answer */
  function show(answer) {
    if (answer.kind === "answered") {
      const { cluster } = answer.body;
      listedAt = Date.now();
      setText(name, cluster ? `Cluster ${cluster}` : "Single node");
      setText(about, cluster ? aboutCluster : aboutOne);
      list.show(answer.body);
    }
    const stale = answer.kind === "offline" && listedAt > 0;
    card.classList.toggle("stale", stale);
    setText(notice, stale ? staleNotice(listedAt) : "");
    slot.show(stale || answer.kind === "answered" ? undefined : failureState(answer, "nodes", askForToken));
  }

  if (token.get()) {
    slot.show(state("loading", "Loading", ""));
    poll(() => ask("v1/admin/nodes", { expects: "nodes", signal }), show, signal);
  } else {
    slot.show(needsAdmin(askForToken));
  }
  return { content: [h("h1", { class: "unseen" }, "Nodes"), card] };
}
