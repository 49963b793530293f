// The scenery of the demo's city. The grid and the stops mirror server/demo; parks and water are only drawn.

import { svg } from "../ui/dom.js";

const block = 100;
const columns = 10;
const rows = 6;
const kerb = 8;

/** The part of the city's plane that the map shows. */
export const viewBox = "-60 -45 1120 700";

/** @type {Record<string, [x: number, y: number]>} */
export const stops = {
  "North Gate": [200, 0], Observatory: [500, 0], "Signal Hill": [800, 0],
  "Linden School": [100, 100], Glassworks: [400, 100], Clinic: [700, 100], "Airfield Road": [1000, 100],
  "West Orchard": [0, 200], Library: [300, 200], "Clock Tower": [600, 200], Stadium: [900, 200],
  "Old Mill": [200, 300], "Market Square": [500, 300], Foundry: [800, 300],
  "Rope Walk": [100, 400], Theatre: [400, 400], "Central Depot": [700, 400], "East Lock": [1000, 400],
  "Salt Marsh": [0, 500], "Fish Hall": [300, 500], "Custom House": [600, 500], "Dry Dock": [900, 500],
  Lighthouse: [200, 600], "Ferry Pier": [500, 600], "South Quay": [800, 600],
};

const parks = new Set(["-1,1", "-1,2", "0,2", "4,-1", "5,0", "8,-1", "8,0", "9,2", "2,3", "5,3", "-1,4", "-1,5", "0,5"]);

// Scenery goes on past the view box, to fill a frame of any shape.
const margin = 6;

export function scenery() {
  const outlines = { building: "", park: "" };
  for (let x = -margin; x < columns + margin; x++) {
    for (let y = -margin; y < rows; y++) outlines[parks.has(`${x},${y}`) ? "park" : "building"] += square(x * block + kerb, y * block + kerb);
  }
  const [far, shore] = [margin * block, rows * block + 1.5 * kerb];
  const sea = `M${-far} ${shore}H${columns * block + 1.5 * kerb}V${4 * block + kerb}h${far}V${shore + far}H${-far}z`;
  return svg(
    "g",
    {},
    svg("path", { class: "building", d: outlines.building }),
    svg("path", { class: "park", d: outlines.park }),
    svg("path", { class: "water", d: sea }),
    ...Object.entries(stops).map(([name, [x, y]]) =>
      svg("g", { class: "stop" }, svg("circle", { cx: x, cy: y, r: 6 }), svg("text", { x, y: y + 36 }, name)),
    ),
  );
}

/**
 * Outlines one block, with rounded corners.
 * @param {number} x
 * @param {number} y
 */
function square(x, y) {
  const [r, side] = [kerb, block - 4 * kerb];
  return `M${x + r} ${y}h${side}q${r} 0 ${r} ${r}v${side}q0 ${r} -${r} ${r}h-${side}q-${r} 0 -${r} -${r}v-${side}q0 -${r} ${r} -${r}z`;
}
