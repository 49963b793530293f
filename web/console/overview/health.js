// The card that says whether anything is wrong, in the whole cluster.

import { liveCard } from "../admin/card.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { FindingList, parts, toneOf } from "./findings.js";
import { VitalsTable } from "./vitals.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Finding } from "./findings.js" */
/** @import { Vitals } from "./vitals.js" */

/**
 * @typedef {object} Health
 * @property {"ok" | "warning" | "failing"} status
 * @property {string} node The address of the one that has answered.
 * @property {number} time
 * @property {Finding[]} findings
 * @property {number} [omitted]
 * @property {Vitals[]} nodes
 */

const words = { good: "ok", warning: "warning", danger: "failing" };

/** @param {Health} health */
function headline({ status, findings, omitted = 0 }) {
  const all = findings.length + omitted;
  const attention = `${count(all, "thing")} ${all === 1 ? "needs" : "need"} attention`;
  return { ok: "All is well", warning: attention, failing: `Failing: ${attention}` }[status];
}

/**
 * @param {PageContext} context
 * @param {(health: Health) => void} onHealth
 */
export function healthCard(context, onHealth) {
  const verdict = h("p", { class: "headline", role: "status", "aria-label": "Health" });
  const pills = Object.entries(parts).map(([title, kinds]) => ({ title, kinds, pill: h("li", { class: "pill" }) }));
  const summary = h("div", { class: "standing" }, verdict, h("ol", { "aria-label": "Parts" }, ...pills.map(({ pill }) => pill)));
  const list = new FindingList();
  const more = h("p", { class: "notice", "data-tone": "quiet" });
  const vitals = new VitalsTable();
  const heading = h("h2", {}, "Health");

  /** @param {Health} health */
  function draw(health) {
    const { findings, nodes, time, omitted } = health;
    setText(heading, nodes.length > 1 ? `Health of all ${nodes.length} nodes` : "Health");
    setText(verdict, headline(health));
    setAttribute(summary, "data-tone", toneOf(findings));
    for (const { title, kinds, pill } of pills) {
      const tone = toneOf(findings.filter(({ kind }) => kinds.includes(kind)));
      setAttribute(pill, "data-tone", tone);
      setText(pill, `${title}: ${words[tone]}`);
    }
    list.show(findings, time, nodes.length === 1);
    setText(more, omitted ? `And ${count(omitted, "more finding")} of these kinds.` : "");
    vitals.show(nodes, findings, time);
    onHealth(health);
  }

  const options = { kind: "health", heading, path: () => "v1/admin/health", expects: "findings", things: "findings", draw };
  return { element: liveCard(context, options, summary, list.element, more, vitals.element).element, vitals };
}
