import { setAttribute, svg } from "../ui/dom.js";
import { scenery, viewBox } from "./city.js";

/** @import { Position } from "./reports.js" */

/** The vans on the streets. */
export class FleetMap {
  /** @type {Map<string, { marker: SVGGElement, nose: SVGPathElement, at: Position }>} */
  #vans = new Map();
  #jumps = svg("g");

  element = svg("svg", { class: "map", viewBox, role: "img", "aria-label": "The vans on a map of the city" }, scenery(), this.#jumps);

  /**
   * Moves a van. One that a snapshot moves leaves a trace of where it was last seen.
   * @param {string} name
   * @param {Position} to
   * @param {string} type The type of the message.
   */
  move(name, to, type) {
    const van = this.#vans.get(name) ?? this.#add(name, to);
    if (type === "snapshot" && (to.x !== van.at.x || to.y !== van.at.y)) this.#trace(van.at, to);
    van.at = to;
    setAttribute(van.marker, "class", `van ${type}`);
    setAttribute(van.nose, "transform", `rotate(${to.heading})`);
    van.marker.style.translate = `${to.x}px ${to.y}px`;
  }

  /** @param {string} name */
  remove(name) {
    this.#vans.get(name)?.marker.remove();
    this.#vans.delete(name);
  }

  /**
   * @param {string} name
   * @param {Position} at
   */
  #add(name, at) {
    const nose = svg("path", { d: "M0-26l10 14h-20z" });
    const number = name.replace(/^van-0?/, "").slice(0, 2);
    const marker = svg("g", {}, svg("title", {}, name), svg("g", {}, nose, svg("circle", { r: 16 }), svg("text", {}, number)));
    const van = { marker, nose, at };
    this.#vans.set(name, van);
    this.element.append(marker);
    return van;
  }

  /**
   * @param {Position} from
   * @param {Position} to
   */
  #trace(from, to) {
    const line = svg("line", { x1: from.x, y1: from.y, x2: to.x, y2: to.y });
    const trace = svg("g", { class: "jump", onanimationend: () => trace.remove() }, line, svg("circle", { cx: from.x, cy: from.y, r: 12 }));
    this.#jumps.append(trace);
  }
}
