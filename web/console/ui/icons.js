import { svg } from "./dom.js";

const ring = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const outlines = {
  alert: `${ring}M12 7.5v5.5M12 16.5v0`,
  close: "M6 6l12 12M18 6L6 18",
  empty: "M3 9q3-4 6 0t6 0 6 0M3 16q3-4 6 0t6 0 6 0",
  first: "M17 6l-6 6 6 6M7 6v12",
  key: "M3 16a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0M11 12.5L20 3.5M16.5 7l3.5 3.5",
  last: "M7 6l6 6-6 6M17 6v12",
  lock: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4",
  next: "M9 6l6 6-6 6",
  offline: `${ring}M5.7 5.7l12.6 12.6`,
  previous: "M15 6l-6 6 6 6",
  send: "M12 20V5M5 11l7-7 7 7",
  spinner: "M12 3a9 9 0 1 1-9 9",
  theme: "M20.5 14.5A9 9 0 1 1 9.5 3.5a8 8 0 0 0 11 11z",
};

/** @typedef {keyof typeof outlines} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: `icon ${name}`, viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: outlines[name] }));
}
