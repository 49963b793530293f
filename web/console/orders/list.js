import { ended, isOffline, pending } from "../status.js";
import { h, setText } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { explain, state, StateSlot } from "../ui/state.js";
import { Table } from "../ui/table.js";
import { firstWindow, ScrollWindow } from "../ui/window.js";
import { Columns } from "./columns.js";
import { Filters } from "./filters.js";
import { toQuery } from "./query.js";

/** @import { PageContext } from "../pages.js" */

const pattern = "/demo-orders/*";

/** Changes gather for this long, so that they compress together. */
const conflateMs = 100;

/** The orders that the address asks for, with the fields that change it. */
export class OrderList {
  #context;
  #window;
  #filters;
  #columns;
  #table;
  /** The query that was last asked for. */
  #query = "";
  /** Whether the last change of the address came from typing. The next such one takes its place in the browser's history. */
  #typing = false;
  #announced = true;
  #total = h("span", { class: "muted total" });
  #news = h("span", { class: "unseen", role: "status" });
  #notice = h("p", { class: "notice", role: "status", "data-tone": "warning" });
  #code = h("code", { class: "muted" });
  #slot = new StateSlot();

  /**
   * @param {PageContext} context
   * @param {URLSearchParams} params
   */
  constructor(context, params) {
    this.#context = context;
    this.view = context.client.view(pattern, { ...toQuery(params), ...firstWindow, conflate_ms: conflateMs });
    this.#window = new ScrollWindow(this.view);
    this.#filters = new Filters((next, typed) => {
      context.go(next, { replace: typed && this.#typing });
      this.#typing = typed;
    }, context.signal);
    this.#columns = new Columns(this.view.messages, (term) => this.#filters.sortBy(term));
    this.#table = new Table({
      label: "Orders",
      columns: this.#columns.list,
      needs: (first, rows) => this.#window.cover(first, rows),
      open: (/** @type {string} */ subject) => (location.hash = `#/explorer?pattern=${pattern}&field=progress&subject=${encodeURIComponent(subject).replaceAll("%2F", "/")}`),
    });
    const header = h("header", {}, this.#filters.element, this.#total, this.#news);
    this.element = h("section", { class: "card orders" }, header, this.#notice, this.#slot.element, this.#table.element, h("footer", {}, this.#code));
  }

  /** @param {URLSearchParams} params */
  follow(params) {
    const query = toQuery(params);
    this.#typing = false;
    this.#filters.show(params);
    this.#columns.mark(query.order_by[0]);
    if (JSON.stringify(query) === this.#query) return;
    this.#announced = !this.#query;
    this.#query = JSON.stringify(query);
    this.#window.restart(query);
    this.#table.rewind();
  }

  paint() {
    const { status, total, query, error } = this.view;
    const instead = this.#instead();
    const stale = !instead && isOffline(this.#context.client.status);

    this.#slot.show(instead);
    this.#table.element.hidden = !!instead;
    this.#window.showIn(this.#table);
    this.element.classList.toggle("stale", stale);
    setText(this.#notice, stale ? "Offline. These are the last values seen; they catch up when the server is back." : error && !instead ? explain(error) : "");
    setText(this.#total, instead ? "" : count(total, "order"));
    const { where, order_by: order, offset, limit } = query;
    setText(this.#code, `client.view("${pattern}", { ${where ? `where: ${JSON.stringify(where)}, ` : ""}order_by: ${JSON.stringify(order)}, offset: ${offset}, limit: ${limit} })`);

    if (this.#announced || status.state !== "live") return;
    this.#announced = true;
    setText(this.#news, count(total, "order"));
  }

  #instead() {
    const { status, total, query } = this.view;
    if (status.state === "denied") {
      this.#context.retry(pattern);
      return state("offline", "The server is not running the demo", "The orders come back when it is started with --demo.");
    }
    const end = ended(status, pattern, this.#context);
    if (end || total > 0) return end;
    const clear = h("button", { class: "button", onclick: () => this.#filters.clear() }, "Clear the filters");
    const none = query.where ? state("empty", "No order matches", "One that comes to match will appear at once.", clear) : state("loading", "Making the orders", "");
    return (status.state === "waiting" && pending(status, this.#context)) || none;
  }
}
