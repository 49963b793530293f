// What the overview shows, and how each figure follows from the node's statistics.

import { integer } from "../ui/format.js";

/** @typedef {Record<string, number | undefined> & { time: number }} Stats */

/**
 * @typedef {object} Figure
 * @property {string} label
 * @property {(now: Stats, before: Stats | undefined) => number | undefined} read Nothing where it is not known.
 * @property {(value: number) => [text: string, unit: string]} show
 * @property {boolean} [trouble] Anything above zero deserves a look.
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
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(1, value)) / 3));
  return fine(units[power])(value / 1000 ** power);
}

/** @type {Record<string, Figure[]>} By heading. */
export const groups = {
  Traffic: [
    { label: "Connections", read: level("connections"), show: whole("") },
    { label: "Subscriptions", read: level("subscriptions"), show: whole("") },
    { label: "Published", read: perSecond("published_total"), show: whole("a second") },
    { label: "Delivered", read: perSecond("delivered_total"), show: whole("a second") },
  ],
  "Keeping up": [
    { label: "Commit latency", read: meanMs("commit_seconds"), show: fine("ms") },
    { label: "Delivery latency", read: meanMs("delivery_seconds"), show: fine("ms") },
    { label: "Subscribers behind", read: level("subscriptions_behind"), show: whole(""), trouble: true },
    { label: "Resyncs", read: perSecond("resyncs_total"), show: fine("a second"), trouble: true },
  ],
  Backlogs: [
    { label: "Pending in consumers", read: level("consumer_pending"), show: whole("") },
    { label: "In flight", read: level("consumer_in_flight"), show: whole("") },
    { label: "Dead letters", read: level("consumer_dead_letters"), show: whole(""), trouble: true },
    { label: "Cluster lag", read: level("cluster_lag"), show: whole("") },
  ],
  Machine: [
    { label: "CPU", read: perSecond("process_cpu_seconds_total", 100), show: whole("% of a core") },
    { label: "Memory", read: level("process_resident_memory_bytes"), show: bytes },
    { label: "Store on disk", read: level("disk_bytes"), show: bytes },
    { label: "Disk free", read: level("disk_free_bytes"), show: bytes },
  ],
};
