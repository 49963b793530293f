// What the overview shows, and how each figure follows from the node's statistics.

import { integer, size } from "../ui/format.js";
import { backlogs, refusals, toneOf } from "./findings.js";

/** @import { Health } from "./health.js" */

/** @typedef {Record<string, number | undefined> & { time: number }} Stats */

/**
 * @typedef {object} Figure
 * @property {string} label
 * @property {string} about What it means, in a few words.
 * @property {(now: Stats, before: Stats | undefined) => number | undefined} read Nothing where it is not known.
 * @property {(value: number) => [text: string, unit: string]} show
 * @property {boolean} [trouble] Anything above zero deserves a look.
 * @property {string[]} [concerns] The kinds of finding, and the limits, that put it in trouble.
 */

/**
 * How much a counter has grown. It starts over with its node.
 * @param {string} name
 * @returns {Figure["read"]}
 */
const growth = (name) => (now, before) => {
  const grown = before && (now[name] ?? 0) - (before[name] ?? 0);
  return grown !== undefined && grown >= 0 ? grown : undefined;
};

/**
 * @param {Figure["read"]} over
 * @param {Figure["read"]} under
 * @param {number} scale
 * @returns {Figure["read"]}
 */
const ratio = (over, under, scale) => (now, before) => {
  const [a, b] = [over(now, before), under(now, before)];
  return a !== undefined && b ? (scale * a) / b : undefined;
};

const level = (/** @type {string} */ name) => (/** @type {Stats} */ now) => now[name];
const perSecond = (/** @type {string} */ name, scale = 1) => ratio(growth(name), growth("time"), 1000 * scale);
const meanMs = (/** @type {string} */ name) => ratio(growth(`${name}_sum`), growth(`${name}_count`), 1000);

/** @type {(unit: string) => Figure["show"]} */
const whole = (unit) => (value) => [integer(value), unit];

/** @type {(unit: string) => Figure["show"]} */
const fine = (unit) => (value) => [value > 0 && value < 10 ? value.toFixed(1) : integer(value), unit];

/** @type {Figure["show"]} */
function bytes(value) {
  const [text, unit] = size(value).split(" ");
  return [text, unit];
}

const absences = ["no_node_ready", "node_not_ready", "node_diverged"];
const stalls = ["no_node_ready", "quorum_lost", "store_stalled"];
const aboutLimits = ["limit_near", "publishes_refused", "callers_refused"];
const disks = ["disk_full", "disk_filling"];

/** @type {Record<string, Figure[]>} By heading. */
export const groups = {
  Traffic: [
    { label: "Connections", about: "Clients that are connected", read: level("connections"), show: whole(""), concerns: [...absences, "certificate_expired", "jwks_no_keys", "limits.connections", "mqtt.sessions"] },
    { label: "Subscriptions", about: "What those clients listen to", read: level("subscriptions"), show: whole(""), concerns: [...absences, "rights_unavailable", "limits.subscription_bytes", "limits.query_bytes"] },
    { label: "Published", about: "Messages that come in", read: perSecond("published_total"), show: whole("a second"), concerns: [...absences, ...refusals, "bridge_failing", "bridge_skipping"] },
    { label: "Delivered", about: "Messages that go out to clients", read: perSecond("delivered_total"), show: whole("a second"), concerns: [...absences, ...stalls] },
  ],
  "Keeping up": [
    { label: "Commit latency", about: "Time to store a write", read: meanMs("commit_seconds"), show: fine("ms"), concerns: stalls },
    { label: "Delivery latency", about: "Time until a message is sent", read: meanMs("delivery_seconds"), show: fine("ms"), concerns: ["node_behind"] },
    { label: "Subscribers behind", about: "Slow clients that are catching up", read: level("subscriptions_behind"), show: whole(""), trouble: true },
    { label: "Resyncs", about: "Clients that missed messages for good", read: perSecond("resyncs_total"), show: fine("a second"), trouble: true },
  ],
  Backlogs: [
    { label: "Pending in consumers", about: "Messages that wait for a worker", read: level("consumer_pending"), show: whole(""), concerns: backlogs },
    { label: "In flight", about: "Messages that workers have in hand", read: level("consumer_in_flight"), show: whole(""), concerns: ["consumer_stuck", "breaker_open"] },
    { label: "Dead letters", about: "Messages that workers gave up on", read: level("consumer_dead_letters"), show: whole(""), trouble: true },
    { label: "Cluster lag", about: "The cluster's writes yet to be applied", read: level("cluster_lag"), show: whole(""), concerns: [...absences, "quorum_lost", "quorum_at_risk", "node_behind"] },
  ],
  Machine: [
    { label: "CPU", about: "Used by the server", read: perSecond("process_cpu_seconds_total", 100), show: whole("% of a core") },
    { label: "Memory", about: "Used by the server", read: level("process_resident_memory_bytes"), show: bytes, concerns: ["limits.snapshot_bytes"] },
    { label: "Store on disk", about: "History, latest values and queues", read: level("disk_bytes"), show: bytes, concerns: [...disks, "store_stalled", "retention_paused"] },
    { label: "Disk free", about: "Publishes stop when it runs low", read: level("disk_free_bytes"), show: bytes, concerns: disks },
  ],
};

/**
 * Returns the tone of a figure, which is never good while it or its node's health is unknown.
 * @param {Figure} figure
 * @param {number | undefined} value
 * @param {Health | undefined} health
 */
export function toneFor({ concerns = [], trouble }, value, health) {
  const here = health?.findings.filter(({ nodes }) => !nodes.length || nodes.includes(health.node)) ?? [];
  const found = here.filter(({ kind, name }) => concerns.includes(kind) || (aboutLimits.includes(kind) && concerns.includes(name ?? "")));
  if (found.length) return toneOf(found);
  if (trouble && value) return "warning";
  return health && value !== undefined ? "good" : "quiet";
}
