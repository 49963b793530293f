import { verbatim } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { reverse, sorts, statuses, tiers } from "./query.js";

/** A pause in typing that is long enough to ask for the result. */
const typingMs = 150;

/** @param {string} word */
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);

/**
 * @param {string} value
 * @param {string} text
 */
const option = (value, text) => h("option", { value }, text);

/**
 * @param {string} title
 * @param {string} term
 */
const sortOption = (title, term) => option(term, `${title}, ${term.startsWith("-") ? "descending" : "ascending"}`);

/**
 * @param {string} label
 * @param {string} placeholder
 */
const amount = (label, placeholder) => h("input", { type: "number", min: 0, step: "any", inputmode: "decimal", "aria-label": label, placeholder });

/** The fields above the orders. Each has the name of its parameter in the address. */
export class Filters {
  #fields = {
    search: h("input", { type: "search", class: "search", maxlength: 100, "aria-label": "Search", placeholder: "Customer or order number", ...verbatim }),
    sort: h("select", { class: "sort", "aria-label": "Sort by" }, ...Object.entries(sorts).flatMap(([title, term]) => [sortOption(title, term), sortOption(title, reverse(term))])),
    status: h("select", { "aria-label": "Status" }, option("", "Any status"), ...statuses.map((status) => option(status, capital(status)))),
    tier: h("select", { "aria-label": "Tier" }, option("", "Any tier"), ...[...tiers].map(([tier, name]) => option(String(tier), name))),
    min: amount("Lowest total", "Total from"),
    max: amount("Highest total", "Total to"),
  };
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #onChange;
  element = h("form", { class: "filters", role: "search", "aria-label": "Filters", onsubmit: (event) => event.preventDefault() }, ...Object.values(this.#fields));

  /**
   * @param {(params: Record<string, string>, typed: boolean) => void} onChange
   * @param {AbortSignal} signal
   */
  constructor(onChange, signal) {
    this.#onChange = onChange;
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
    this.element.addEventListener("input", ({ target }) => {
      clearTimeout(this.#timer);
      if (target instanceof HTMLSelectElement) this.#tell(false);
      else this.#timer = setTimeout(() => this.#tell(true), typingMs);
    });
  }

  /** @param {URLSearchParams} params */
  show(params) {
    clearTimeout(this.#timer);
    for (const [name, field] of Object.entries(this.#fields)) {
      const value = params.get(name) ?? "";
      if (field.value !== value) field.value = value; // or "1." would lose its point as it is typed
      if (field instanceof HTMLSelectElement && field.selectedIndex < 0) field.selectedIndex = 0;
    }
  }

  /**
   * Sorts by a term or, if that is the order already, the other way.
   * @param {string} term
   */
  sortBy(term) {
    this.#fields.sort.value = this.#fields.sort.value === term ? reverse(term) : term;
    this.#tell(false);
  }

  clear() {
    this.show(new URLSearchParams({ sort: this.#fields.sort.value }));
    this.#fields.search.focus();
    this.#tell(false);
  }

  /** @param {boolean} typed */
  #tell(typed) {
    const params = Object.fromEntries(Object.entries(this.#fields).map(([name, { value }]) => [name, value]));
    this.#onChange({ ...params, sort: params.sort === sorts.Order ? "" : params.sort }, typed);
  }
}
