// Anyone may publish under /demo/**, so the page trusts no payload to have the fleet's shape.

export const positions = "/demo/fleet/*/position";
export const events = "/demo/fleet/*/event";

/** @typedef {{ x: number, y: number, heading: number, speed: number }} Position */

/** @param {string} subject */
export const vanOf = (subject) => subject.split("/")[3];

/**
 * @param {unknown} data
 * @returns {Position | undefined}
 */
export function readPosition(data) {
  const { x, y, heading, speed_kmh: speed } = fieldsOf(data);
  if (isFigure(x) && isFigure(y)) return { x, y, heading: isFigure(heading) ? heading : 0, speed: isFigure(speed) ? speed : 0 };
}

/** @param {unknown} data */
export function readEvent(data) {
  const { event, text, stop } = fieldsOf(data);
  if (typeof text !== "string") return undefined;
  return { delivery: event === "delivered", text: typeof stop === "string" && event !== "departed" ? `${text} at ${stop}` : text };
}

/**
 * @param {unknown} data
 * @returns {Record<string, unknown>}
 */
const fieldsOf = (data) => (typeof data === "object" ? { ...data } : {});

/**
 * @param {unknown} value
 * @returns {value is number}
 */
const isFigure = (value) => Number.isFinite(value);
