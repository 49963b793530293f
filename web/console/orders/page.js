import { detectDemo } from "../fleet/detect.js";
import { h, oncePerFrame } from "../ui/dom.js";
import { Costs } from "./costs.js";
import { OrderList } from "./list.js";
import { Meter } from "./meter.js";

/** @import { Page, PageContext } from "../pages.js" */

/** The demo makes its orders at the first message here, and moves them for 30 seconds after each. */
const wanted = "/demo/orders";
const askEveryMs = 10_000;

/** @type {Page} */
export const page = { name: "orders", title: "Orders demo", anonymous: true, available: detectDemo, open };

/** @param {PageContext} context */
function open(context) {
  const repaint = oncePerFrame(paint);
  const meter = new Meter(repaint);
  const costs = new Costs();
  const place = h("div", { class: "slot" });
  /** @type {OrderList | undefined} */
  let list;

  function paint() {
    list?.paint();
    costs.show(meter, list?.view.total ?? 0);
  }

  /** @param {URLSearchParams} params */
  function follow(params) {
    if (!list) {
      const { view, element } = (list = new OrderList(context, params));
      view.watch(() => {
        meter.count(view.rows);
        repaint();
      });
      place.append(element);
    }
    list.follow(params);
    paint();
  }

  context.onSocket((socket) => meter.attach(socket));
  context.client.watch(repaint);
  keepAsking(context);

  const pitch = h(
    "div",
    {},
    h("h1", {}, "Scroll 100,000 live orders. Load only a window."),
    h("p", {}, "The server filters and sorts these made-up orders, and sends what changes in the rows around your screen."),
  );
  return { content: [h("div", { class: "hero" }, pitch), costs.element, place], follow };
}

/**
 * Tells the demo that someone is watching, for as long as that is so.
 * @param {PageContext} context
 */
function keepAsking({ client, signal }) {
  function ask() {
    // A failure shows in the table, and the next try is soon.
    if (!document.hidden && client.status.state === "open") client.publish(wanted, "wanted", { qos: "standard" }).catch(() => {});
  }
  const timer = setInterval(ask, askEveryMs);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", ask, { signal });
  client.watch(ask);
}
