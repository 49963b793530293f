// The findings of GET /v1/admin/health, and the parts of the server that they concern.

import { h, setAttribute, setText } from "../ui/dom.js";
import { age, clock } from "../ui/format.js";

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {"warning" | "failing"} severity
 * @property {string[]} nodes None if it is about the whole cluster.
 * @property {string} [name]
 * @property {number} since
 * @property {string} summary
 * @property {string} [detail]
 * @property {string} action Names of settings and commands are in backticks.
 * @property {string} link
 */

/** What keeps publishes from being taken. */
export const refusals = ["no_node_ready", "quorum_lost", "disk_full", "store_stalled", "consumer_full", "publishes_refused", "tenant_over_budget"];

/** What keeps messages from leaving a consumer. */
export const backlogs = ["consumer_full", "consumer_filling", "consumer_stuck", "consumer_no_worker", "messages_dropped", "breaker_open"];

/** @type {Record<string, string[]>} The kinds of finding about each part. */
export const parts = {
  Nodes: ["no_node_ready", "quorum_lost", "quorum_at_risk", "node_down", "node_diverged", "node_not_ready", "node_silent", "node_behind", "clock_wrong"],
  Storage: ["disk_full", "disk_filling", "store_stalled", "retention_paused"],
  Publishing: refusals,
  Consumers: [...backlogs, "dead_letters"],
  "Webhooks and bridges": ["breaker_open", "bridge_failing", "bridge_skipping"],
  Access: ["certificate_expired", "certificate_expiring", "jwks_no_keys", "jwks_failing", "rights_unavailable"],
  "Settings and limits": ["settings_differ", "reload_failed", "restart_needed", "limit_near", "publishes_refused", "callers_refused"],
};

/**
 * Returns the tone of the worst.
 * @param {Finding[]} findings
 */
export const toneOf = (findings) => (findings.some(({ severity }) => severity === "failing") ? "danger" : findings.length ? "warning" : "good");

/** @type {Record<string, string | undefined>} By the name of the page. */
const linkTitles = { overview: "See the node", nodes: "See the nodes", consumers: "See the consumers", bridges: "See the bridges", usage: "See the tenants" };

/** A list that is changed in place, so that text can be selected while it is live. */
export class FindingList {
  element = h("ol", { class: "findings", "aria-label": "Findings" });
  /** @type {Map<string, ReturnType<typeof newItem>>} */
  #items = new Map();

  /**
   * @param {Finding[]} findings
   * @param {number} now By the server's clock.
   * @param {boolean} alone Whether there is only one node, which then needs no naming.
   */
  show(findings, now, alone) {
    const before = this.#items;
    this.#items = new Map();
    for (const finding of findings) {
      let key = JSON.stringify([finding.kind, finding.name, finding.nodes, finding.action]);
      while (this.#items.has(key)) key += "+";
      const item = before.get(key) ?? newItem(finding.action);
      before.delete(key);
      this.#items.set(key, item);
      item.show(finding, now, alone);
    }
    for (const { element } of before.values()) element.remove();
    [...this.#items.values()].forEach(({ element }, i) => {
      if (this.element.children[i] !== element) this.element.insertBefore(element, this.element.children[i] ?? null);
    });
  }
}

/** @param {string} action */
function newItem(action) {
  const [badge, summary, detail] = [h("span", { class: "badge" }), h("h3"), h("p", { class: "mono cause" })];
  const [when, link] = [h("span"), h("a")];
  const advice = action.split("`").map((text, i) => (i % 2 ? h("code", {}, text) : text));
  const element = h("li", {}, badge, h("div", {}, summary, detail, h("p", {}, h("b", {}, "What to do: "), ...advice), h("p", { class: "muted onset" }, when, link)));

  /**
   * @param {Finding} finding
   * @param {number} now
   * @param {boolean} alone
   */
  function show(finding, now, alone) {
    setAttribute(element, "data-tone", toneOf([finding]));
    setText(badge, finding.severity);
    setText(summary, finding.summary);
    setText(detail, finding.detail ?? "");
    const place = alone || !finding.nodes.length ? "" : ` · on ${finding.nodes.join(", ")}`;
    setText(when, `Since ${clock(finding.since)}, for ${age(Math.max(1000, now - finding.since))}${place}`);
    const [, page, named] = /^#\/(\w+)(\?name=)?/.exec(finding.link) ?? [];
    setAttribute(link, "href", page && finding.link);
    setText(link, named ? "See the consumer" : (linkTitles[page] ?? ""));
  }
  return { element, show };
}
