import { h, setAttribute, setText } from "../ui/dom.js";
import { integer } from "../ui/format.js";
import { tile } from "../ui/tile.js";

/**
 * @typedef {object} ServerNode
 * @property {string} node
 * @property {string} address
 * @property {string} state `ready`, `joining` or `unreachable`.
 * @property {number} connections
 * @property {number} seq
 * @property {number} lag
 * @property {boolean} self
 */

/** @typedef {{ cluster?: string, nodes: ServerNode[] }} Listing A single node has no `cluster`. */

/** @type {Record<string, string | undefined>} */
const tones = { ready: "good", joining: "warning", unreachable: "danger" };

/** A cluster's totals, and a row for each node. It is changed in place, so that text can be selected while it is live. */
export class NodeList {
  #ready = h("strong");
  #connections = h("strong");
  #lag = h("strong");
  #body = h("tbody");
  /** @type {ReturnType<typeof newRow>[]} */
  #rows = [];

  element = h(
    "div",
    { class: "listing" },
    h("div", { class: "tiles" }, tile("Nodes ready", this.#ready), tile("Connections", this.#connections), tile("Greatest lag", this.#lag, "clustered")),
    h(
      "table",
      { "aria-label": "Nodes" },
      h("thead", {}, h("tr", {}, title("Node"), title("State"), title("Connections", "end"), title("Latest seq", "end"), title("Lag", "end clustered"))),
      this.#body,
    ),
  );

  /** @param {Listing} listing */
  show({ cluster, nodes }) {
    // An unreachable node's figures are its last, and its clients have gone elsewhere.
    const heard = nodes.filter((node) => node.state !== "unreachable");
    setText(this.#ready, `${nodes.filter((node) => node.state === "ready").length} of ${nodes.length}`);
    setText(this.#connections, integer(heard.reduce((sum, node) => sum + node.connections, 0)));
    setText(this.#lag, integer(Math.max(0, ...heard.map((node) => node.lag))));
    this.element.classList.toggle("alone", !cluster);

    for (const row of this.#rows.splice(nodes.length)) row.element.remove();
    nodes.forEach((node, i) => {
      if (!this.#rows[i]) this.#body.append((this.#rows[i] = newRow()).element);
      this.#rows[i].show(node);
    });
  }
}

function newRow() {
  const address = h("span", { class: "mono" });
  const id = h("small", { class: "muted" });
  const badge = h("span", { class: "badge" });
  const connections = h("td", { class: "end", "data-label": "Connections" });
  const seq = h("td", { class: "end", "data-label": "Latest seq" });
  const lag = h("td", { class: "end clustered", "data-label": "Lag" });
  const element = h("tr", {}, h("th", { scope: "row" }, address, id), h("td", {}, badge), connections, seq, lag);

  /** @param {ServerNode} node */
  function show(node) {
    setText(address, node.address);
    setText(id, node.self ? `${node.node} · this node` : node.node);
    setText(badge, node.state);
    setAttribute(badge, "data-tone", tones[node.state] ?? "quiet");
    setAttribute(element, "data-state", node.state);
    setText(connections, integer(node.connections));
    setText(seq, integer(node.seq));
    setText(lag, integer(node.lag));
  }
  return { element, show };
}

/**
 * @param {string} text
 * @param {string} [classes]
 */
function title(text, classes) {
  return h("th", { scope: "col", class: classes }, text);
}
