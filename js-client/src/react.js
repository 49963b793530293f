/** @import { Tidegate } from "./client.js" */
/** @import { Query } from "./query.js" */
/** @import { View, ViewOptions } from "./view.js" */
import { useEffect, useMemo, useSyncExternalStore } from "react";
import { checkOptions } from "./options.js";
import { copyQuery, isEmpty, mergeQuery, QUERY_PARTS } from "./query.js";
import { compareSubjects } from "./subject.js";
import { initialMessages } from "./view.js";

/**
 * @template [T=unknown]
 * @typedef {Pick<View<T>, "messages" | "rows" | "total" | "query" | "status"> & Partial<Pick<View<T>, "error">>} ViewState
 */

/** @typedef {Omit<ViewOptions, "signal" | "priority">} UseViewOptions */

/**
 * Returns what a view shows, and renders again when that changes. A new query keeps the old result until its own has come.
 * On the server, and while hydrating, it returns `initial` and opens nothing.
 * @template [T=unknown]
 * @param {Tidegate} client
 * @param {string | readonly string[]} patterns
 * @param {UseViewOptions} [options] `initial` is read only when the view starts.
 * @returns {ViewState<T>}
 */
export function useView(client, patterns, options = {}) {
  checkOptions(options, [...QUERY_PARTS, "initial", "conflate_ms"]);
  const query = mergeQuery({}, copyQuery(options));
  const store = useMemo(() => createStore(client, patterns, query, options), [client, JSON.stringify(patterns), options.conflate_ms]);
  useEffect(() => store.ask(query), [store, JSON.stringify(query)]);
  return /** @type {ViewState<T>} */ (useSyncExternalStore(store.subscribe, store.current, store.initial));
}

/**
 * Opens nothing until React subscribes, since React may discard a render.
 * @param {Tidegate} client
 * @param {string | readonly string[]} patterns
 * @param {Query} query
 * @param {UseViewOptions} options
 */
function createStore(client, patterns, query, { initial, conflate_ms }) {
  const messages = initialMessages(patterns, initial);
  const rows = [...messages.values()];
  if (isEmpty(query)) rows.sort((a, b) => compareSubjects(a.subject, b.subject));
  /** @type {ViewState} */
  const first = { messages, rows, total: rows.length, query, status: { state: "waiting" } };
  let state = first;
  /** @type {View | undefined} */
  let open;

  return {
    initial: () => first,
    current: () => state,
    ask(/** @type {Query} */ next) {
      query = next;
      open?.update({ where: null, order_by: null, limit: null, offset: null, ...query });
    },
    subscribe(/** @type {() => void} */ render) {
      const view = client.view(patterns, { ...query, initial: isEmpty(query) ? [...state.messages.values()] : state.rows, conflate_ms });
      open = view;
      const unwatch = view.watch((changed) => {
        const { rows, total, query, status, error } = view;
        // React compares by identity, so each round of changes needs a map of its own.
        state = { messages: changed.size ? new Map(view.messages) : state.messages, rows, total, query, status, error };
        render();
      });
      return () => {
        unwatch();
        view.close();
      };
    },
  };
}
