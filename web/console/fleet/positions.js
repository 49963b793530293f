import { count, integer } from "../ui/format.js";
import { Tile } from "../ui/tile.js";
import { Lane } from "./lane.js";
import { FleetMap } from "./map.js";
import { positions, readPosition, vanOf } from "./reports.js";
import { Timeline } from "./timeline.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Message, SubscriptionStatus } from "../sdk.js" */
/** @import { Point, Range } from "../ui/chart.js" */

/** The standard half of the demo: a map that jumps to the snapshots after a break. */
export class PositionsLane {
  #map = new FleetMap();
  #speeds = new Timeline();
  #moving = new Timeline();
  #tiles = { rate: new Tile("Updates", "a second"), speed: new Tile("Average speed", "km/h"), moving: new Tile("On the move", "%") };
  #lane = new Lane({ title: "Positions", qos: "standard", pattern: positions, stage: this.#map.element, tiles: Object.values(this.#tiles) });
  /** @type {number | undefined} Counts from the start of a break until it is over. */
  #jumped;
  #retry;

  element = this.#lane.element;

  /** @param {PageContext} context */
  constructor({ client, retry }) {
    this.#retry = retry;
    this.#lane.say("Only the latest matters", "After a break, each van jumps straight to where it is now.", "promise");
    client.subscribe(positions, (message) => this.#receive(message), { onStatus: (status) => this.#follow(status) });
  }

  /** @param {Message} message */
  #receive({ subject, type, time, data }) {
    const position = readPosition(data);
    if (!position) return this.#map.remove(vanOf(subject));
    this.#map.move(vanOf(subject), position, type);
    if (type === "update") {
      this.#speeds.add(time, position.speed);
      this.#moving.add(time, position.speed > 0 ? 100 : 0);
    } else if (type === "snapshot" && this.#jumped !== undefined) {
      this.#jumped++;
    }
  }

  /** @param {SubscriptionStatus} status */
  #follow(status) {
    if (status.state === "waiting") {
      this.#jumped ??= 0;
      this.#lane.say("The map is out of date", "The vans drive on. The server keeps only their latest positions.", "warning");
    } else if (status.state === "live" && this.#jumped !== undefined) {
      this.#lane.say(`${count(this.#jumped, "position")} jumped to the snapshot`, "The stale updates in between were skipped.", "result");
      this.#jumped = undefined;
    } else if ("error" in status && status.error) {
      this.#lane.say("No more positions", "The server is not running the demo. This page goes on by itself once it does.", "warning");
      if (status.state === "denied") this.#retry(positions);
    }
  }

  /** @param {{ x: Range, bands: Range[] }} frame */
  paint(frame) {
    /** @type {[Tile, Point[]][]} */
    const series = [
      [this.#tiles.rate, this.#speeds.counts(frame.x)],
      [this.#tiles.speed, this.#speeds.means(frame.x)],
      [this.#tiles.moving, this.#moving.means(frame.x)],
    ];
    for (const [tile, points] of series) {
      const latest = points.at(-1)?.[1];
      tile.show(latest === undefined ? "–" : integer(latest), points, frame);
    }
  }
}
