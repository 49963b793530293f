import { h } from "./dom.js";

/**
 * Makes a figure under its caption.
 * @param {string} caption
 * @param {HTMLElement} value
 */
export function tile(caption, value, classes = "") {
  return h("figure", { class: `tile ${classes}` }, h("figcaption", {}, caption), value);
}
