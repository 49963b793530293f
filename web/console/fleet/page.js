import { h, setAttribute, setText } from "../ui/dom.js";
import { detectDemo } from "./detect.js";
import { EventsLane } from "./events.js";
import { PositionsLane } from "./positions.js";
import { StopPanel } from "./stop.js";
import { recent } from "./timeline.js";

/** @import { Page, PageContext } from "../pages.js" */
/** @import { Range } from "../ui/chart.js" */

/** @type {Page} */
export const page = { name: "fleet", title: "Fleet demo", anonymous: true, available: detectDemo, open };

/** @param {PageContext} context */
function open(context) {
  const { client, signal } = context;
  const positions = new PositionsLane(context);
  const events = new EventsLane(context);
  const lanes = h("div", { class: "lanes" }, positions.element, events.element);

  const [action, hint] = [h("strong"), h("span")];
  const toggle = h(
    "button",
    { class: "switch", role: "switch", "aria-label": "Connection", onclick: () => (client.status.state === "paused" ? client.resume() : client.pause()) },
    h("span", { class: "track" }),
    h("span", {}, action, hint),
  );

  /** @type {Range[]} By the server's clock, as messages are. One under way ends at Infinity. */
  let breaks = [];
  let skew = 0;
  const now = () => Date.now() + skew;
  const currentBreak = () => breaks.find(([, end]) => end === Infinity);

  client.watch((status) => {
    const current = currentBreak();
    if (status.state === "open") {
      skew = status.session.time - Date.now();
      if (current) current[1] = now();
    } else if (!current && status.state !== "connecting") {
      breaks = [...breaks.filter(([, end]) => end > recent(now())[0]), [now(), Infinity]];
    }
    paint();
  });

  function paint() {
    const since = currentBreak()?.[0] ?? Infinity;
    const frame = { x: recent(now()), bands: breaks };
    positions.paint(frame);
    events.paint(frame, since);
    lanes.classList.toggle("stale", since < Infinity);

    const cut = client.status.state === "paused";
    setAttribute(toggle, "aria-checked", !cut);
    setAttribute(toggle, "data-tone", cut ? "warning" : "good");
    setText(action, cut ? "Reconnect" : "Cut the connection");
    setText(hint, since < Infinity ? `Away for ${Math.floor((now() - since) / 1000)} s` : "Then wait a few seconds");
  }
  const ticker = setInterval(paint, 250);
  signal.addEventListener("abort", () => clearInterval(ticker));
  paint();

  const pitch = h(
    "div",
    {},
    h("h1", {}, "Lose the connection. Miss nothing that matters."),
    h("p", {}, "A made-up fleet of vans is pushing live to this page. Cut it off, and see what comes back."),
  );
  return { content: [h("div", { class: "hero" }, pitch, toggle), lanes, new StopPanel(context).element] };
}
