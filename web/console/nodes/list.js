import { h, setAttribute, setText } from "../ui/dom.js";
import { integer } from "../ui/format.js";
import { tile } from "../ui/tile.js";

/**
 * @typedef {object} ServerNode
 * @property {string} node
 * @property {string} address
 * @property {string} state `ready`, `joining`, `diverged` or `unreachable`.
 * @property {number} connections
 * @property {number} seq
 * @property {number} lag
 * @property {boolean} self
 * @property {boolean} [votes]
 * @property {number} level The highest feature level that it can follow.
 * @property {string[]} [differs] Its settings that are not the cluster's.
 * @property {number} [clock_ahead_ms]
 */

/** @typedef {{ cluster?: string, stream?: { replicas: number, behind?: string[] }, nodes: ServerNode[] }} Listing A single node has no `cluster`. */

/** @type {Record<string, string | undefined>} */
const tones = { ready: "good", joining: "warning", diverged: "danger", unreachable: "danger" };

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

    const newest = Math.max(...nodes.map((node) => node.level));
    for (const row of this.#rows.splice(nodes.length)) row.element.remove();
    nodes.forEach((node, i) => {
      if (!this.#rows[i]) this.#body.append((this.#rows[i] = newRow()).element);
      this.#rows[i].show(node, newest);
    });
  }
}

function newRow() {
  const address = h("span", { class: "mono" });
  const id = h("small", { class: "muted" });
  const notes = h("small", { class: "notes" });
  const badge = h("span", { class: "badge" });
  const connections = h("td", { class: "end", "data-label": "Connections" });
  const seq = h("td", { class: "end", "data-label": "Latest seq" });
  const lag = h("td", { class: "end clustered", "data-label": "Lag" });
  const element = h("tr", {}, h("th", { scope: "row" }, address, id, notes), h("td", {}, badge), connections, seq, lag);

  /**
   * @param {ServerNode} node
   * @param {number} newest The highest level of any node.
   */
  function show(node, newest) {
    setText(notes, notesOn(node, newest).join(" "));
    setText(address, node.address);
    setText(id, [node.node, node.votes && "votes", node.self && "this node"].filter(Boolean).join(" · "));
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
 * Says what an operator should mend on a node.
 * @param {ServerNode} node
 * @param {number} newest
 */
function notesOn({ state, level, differs, clock_ahead_ms: ahead }, newest) {
  return [
    state === "diverged" && "Its data differs from the others'. Move its store aside and restart it.",
    level < newest && "It runs an older Tidegate.",
    differs && `Its settings differ in ${differs.join(", ")}.`,
    ahead && `Its clock is ${integer(Math.round(Math.abs(ahead) / 1000))} s ${ahead > 0 ? "ahead" : "behind"}.`,
  ].filter(Boolean);
}

/**
 * @param {string} text
 * @param {string} [classes]
 */
function title(text, classes) {
  return h("th", { scope: "col", class: classes }, text);
}
