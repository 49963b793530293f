/** @import { Tidegate } from "./client.js" */
/** @import { Value } from "./message.js" */
/** @import { SubscriptionStatus } from "./subscription.js" */
/** @import { ViewOptions } from "./view.js" */
import { useMemo, useSyncExternalStore } from "react";
import { checkOptions } from "./options.js";
import { initialMessages } from "./view.js";

/**
 * @template [T=unknown]
 * @typedef {{ messages: ReadonlyMap<string, Value<T>>, status: SubscriptionStatus }} ViewState
 */

/** @typedef {Omit<ViewOptions, "signal">} UseViewOptions */

/**
 * Returns the latest value of every subject that matches, and renders again when one changes.
 * On the server, and while hydrating, it returns `initial` and opens nothing.
 * @template [T=unknown]
 * @param {Tidegate} client
 * @param {string | readonly string[]} patterns
 * @param {UseViewOptions} [options] `initial` is read only when the view starts.
 * @returns {ViewState<T>}
 */
export function useView(client, patterns, options = {}) {
  checkOptions(options, ["initial", "conflate_ms"]);
  const store = useMemo(() => createStore(client, patterns, options), [client, JSON.stringify(patterns), options.conflate_ms]);
  return /** @type {ViewState<T>} */ (useSyncExternalStore(store.subscribe, store.current, store.initial));
}

/**
 * Opens nothing until React subscribes, since React may discard a render.
 * @param {Tidegate} client
 * @param {string | readonly string[]} patterns
 * @param {UseViewOptions} options
 */
function createStore(client, patterns, { initial, conflate_ms }) {
  /** @type {ViewState} */
  const first = { messages: initialMessages(patterns, initial), status: { state: "waiting" } };
  let state = first;

  return {
    initial: () => first,
    current: () => state,
    subscribe(/** @type {() => void} */ render) {
      const view = client.view(patterns, { initial: [...state.messages.values()], conflate_ms });
      const unwatch = view.watch((changed) => {
        // React compares by identity, so each round of changes needs a map of its own.
        state = { messages: changed.size ? new Map(view.messages) : state.messages, status: view.status };
        render();
      });
      return () => {
        unwatch();
        view.close();
      };
    },
  };
}
