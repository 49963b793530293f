import { verbatim } from "../ui/dialog.js";
import { h, setAttribute, setText } from "../ui/dom.js";
import { trim } from "../ui/format.js";

/** @typedef {{ pattern: string, where: string, order: string }} QueryText As it is typed, and as the address has it. */
/** @typedef {{ field: "where" | "order", message: string }} Problem */

/**
 * Reads what can be read without the server, which judges the rest.
 * @param {QueryText} text
 * @returns {{ where?: Record<string, unknown>, order_by?: string[], problem?: Problem }}
 */
export function parseQuery({ where, order }) {
  const terms = order.replace(/^\[(.*)\]$/, "$1").split(",").map((term) => trim(term).replace(/^"(.*)"$/, "$1")).filter(Boolean);
  try {
    return { where: where ? JSON.parse(where, refuseRounded) : undefined, order_by: terms.length > 0 ? terms : undefined };
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    return { problem: { field: "where", message: error instanceof SyntaxError ? `This is not JSON, such as {"status": "open"}: ${message}` : message } };
  }
}

/**
 * A rounded number would silently ask for other rows.
 * @param {string} _key
 * @param {unknown} value
 * @param {{ source?: string }} [context]
 */
function refuseRounded(_key, value, { source = "" } = {}) {
  if (typeof value !== "number") return value;
  if (!Number.isFinite(value) || (/^-?\d{16,}$/.test(source) && String(value) !== source)) throw new RangeError(`JavaScript would round the number ${source}; ask from the command line`);
  return value;
}

/**
 * Finds the field that the server's refusal is about. It names that, or else quotes a path.
 * @param {string} message
 * @param {{ where?: unknown, order_by?: readonly string[] }} query
 * @returns {Problem}
 */
export function blame(message, { where, order_by: terms }) {
  const quoted = terms?.some((term) => message.includes(JSON.stringify(term.replace(/^-/, "").slice(0, 40))));
  const inOrder = !message.startsWith('"where"') && (message.includes('"order_by"') || quoted || !where);
  return { field: inOrder ? "order" : "where", message };
}

/** A field with its label above it, and what is wrong with it below. */
class Field {
  #problem;

  /**
   * @param {string} id
   * @param {string} label
   * @param {string} placeholder
   */
  constructor(id, label, placeholder) {
    this.input = h("input", { id, placeholder, "aria-describedby": `${id}-problem`, ...verbatim });
    this.#problem = h("p", { id: `${id}-problem`, class: "notice", role: "alert", "data-tone": "danger" });
    this.element = h("div", { class: `field ${id}` }, h("label", { for: id }, label), this.input, this.#problem);
  }

  /** @param {string} message Empty if all is well. */
  complain(message) {
    setText(this.#problem, message);
    setAttribute(this.input, "aria-invalid", !!message || undefined);
  }
}

/** The pattern, filter and order of the explorer. */
export class QueryForm {
  #fields = {
    pattern: new Field("pattern", "Pattern", "/stocks/**"),
    where: new Field("where", "Where", '{"price": {"$gte": 100}}'),
    order: new Field("order", "Order by", "-price, $time"),
  };

  /**
   * @param {(text: QueryText) => void} submit
   * @param {HTMLElement} beside Another button.
   */
  constructor(submit, beside) {
    this.#fields.pattern.input.required = true;
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.show(this.text);
      submit(this.text);
    };
    const buttons = h("div", { class: "actions" }, h("button", { class: "button primary" }, "Watch"), beside);
    this.element = h("form", { class: "query", onsubmit }, ...Object.values(this.#fields).map(({ element }) => element), buttons);
  }

  /** @returns {QueryText} */
  get text() {
    const { pattern, where, order } = this.#fields;
    return { pattern: trim(pattern.input.value), where: trim(where.input.value), order: trim(order.input.value) };
  }

  /** @param {QueryText} text */
  show(text) {
    for (const name of /** @type {const} */ (["pattern", "where", "order"])) this.#fields[name].input.value = text[name];
  }

  /** @param {Problem | undefined} problem */
  complain(problem) {
    for (const name of /** @type {const} */ (["where", "order"])) this.#fields[name].complain(problem?.field === name ? problem.message : "");
  }
}
