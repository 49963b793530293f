import { h } from "../ui/dom.js";
import { clock, count, integer } from "../ui/format.js";
import { Tile } from "../ui/tile.js";
import { Lane } from "./lane.js";
import { events, readEvent, vanOf } from "./reports.js";
import { keptSeconds, Timeline } from "./timeline.js";

/** @import { PageContext } from "../pages.js" */
/** @import { Message, SubscriptionStatus } from "../sdk.js" */
/** @import { Range } from "../ui/chart.js" */

const mostRows = 200;

/** The guaranteed half of the demo: a list into which a break's events are replayed. */
export class EventsLane {
  #feed = h("ol", { class: "feed", tabindex: 0, "aria-label": "Events, newest first" });
  #all = { timeline: new Timeline(), tile: new Tile("Events", `in ${keptSeconds} s`) };
  #deliveries = { timeline: new Timeline(), tile: new Tile("Deliveries", `in ${keptSeconds} s`) };
  #lane = new Lane({ title: "Events", qos: "guaranteed", pattern: events, stage: this.#feed, tiles: [this.#all.tile, this.#deliveries.tile] });
  /** @type {{ replayed: number, resync?: string } | undefined} Set from the start of a break until it is over. */
  #break;
  #retry;

  element = this.#lane.element;

  /** @param {PageContext} context */
  constructor({ client, retry }) {
    this.#retry = retry;
    this.#lane.say("Every one matters", "After a break, all that you missed is replayed, in order.", "promise");
    client.subscribe(events, (message) => this.#receive(message), { last: mostRows, snapshot: "none", onStatus: (status) => this.#follow(status) });
  }

  /** @param {Message} message */
  #receive({ subject, type, seq, time, data, raw }) {
    const { text, delivery } = readEvent(data) ?? { text: raw ?? "deleted", delivery: false };
    this.#all.timeline.add(time);
    if (delivery) this.#deliveries.timeline.add(time);
    if (type === "recovered" && this.#break) this.#break.replayed++;

    const row = h(
      "li",
      { class: type },
      h("span", { class: "seq mono" }, seq ? `#${seq}` : ""),
      h("span", { class: "van clip" }, vanOf(subject)),
      h("span", { class: "text clip" }, text),
      type === "recovered" ? h("span", { class: "badge" }, "replayed") : "",
      h("time", {}, clock(time)),
    );
    this.#feed.prepend(row);
    this.#feed.children[mostRows]?.remove();
  }

  /** @param {SubscriptionStatus} status */
  #follow(status) {
    if (status.state === "waiting") {
      this.#break ??= { replayed: 0 };
      this.#lane.say("Events are waiting for you", "The server keeps each one on disk, in order.", "warning");
    } else if (status.state === "resynced") {
      this.#break = { replayed: 0, resync: status.reason };
    } else if (status.state === "live" && this.#break) {
      this.#conclude(this.#break);
      this.#break = undefined;
    } else if ("error" in status && status.error) {
      this.#lane.say("No more events", "The server is not running the demo. This page goes on by itself once it does.", "warning");
      if (status.state === "denied") this.#retry(events);
    }
  }

  /** @param {{ replayed: number, resync?: string }} outcome */
  #conclude({ replayed, resync }) {
    if (resync) this.#lane.say("The gap could not be filled", `The server says so plainly: resync, ${resync}.`, "warning");
    else if (replayed === 0) this.#lane.say("0 events replayed, none lost", "Nothing happened meanwhile. Try a longer break.", "result");
    else this.#lane.say(`${count(replayed, "event")} replayed, none lost`, "Each one once, in the order it happened.", "result");
  }

  /**
   * @param {{ x: Range, bands: Range[] }} frame
   * @param {number} knownUntil
   */
  paint(frame, knownUntil) {
    for (const { timeline, tile } of [this.#all, this.#deliveries]) {
      const points = timeline.totals(frame.x).filter(([time]) => time <= knownUntil);
      tile.show(knownUntil < Infinity ? "–" : integer(points.at(-1)?.[1] ?? 0), points, frame);
    }
  }
}
