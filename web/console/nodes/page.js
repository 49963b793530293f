import { liveCard } from "../admin/card.js";
import { h, setText } from "../ui/dom.js";
import { NodeList } from "./list.js";

/** @import { Page, PageContext } from "../pages.js" */
/** @import { Listing } from "./list.js" */

/** @type {Page} */
export const page = { name: "nodes", title: "Nodes", open };

const aboutCluster = "Lag is the number of stream messages that a node has yet to apply. An unreachable node shows its last figures, which the totals leave out.";
const aboutOne = "This server runs alone. Give several the same cluster.nats_urls, and they are all listed here.";

/** @param {PageContext} context */
function open(context) {
  const heading = h("h2");
  const list = new NodeList();
  const replicas = h("p", { class: "notice", "data-tone": "warning" });
  const about = h("footer", { class: "muted" });

  /** @param {Listing} listing */
  function draw(listing) {
    const { cluster, stream } = listing;
    setText(heading, cluster ? `Cluster ${cluster}` : "Single node");
    setText(about, cluster ? aboutCluster : aboutOne);
    setText(replicas, stream?.behind ? `Of the stream's ${stream.replicas} replicas, these are down or catching up: ${stream.behind.join(", ")}` : "");
    list.show(listing);
  }

  const card = liveCard(context, { kind: "nodes", heading, path: () => "v1/admin/nodes", expects: "nodes", things: "nodes", draw }, replicas, list.element, about);
  return { content: [h("h1", { class: "unseen" }, "Nodes"), card.element] };
}
