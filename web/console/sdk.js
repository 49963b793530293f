// The console's way to its server: the public SDK, at addresses relative to the page.

import { Tidegate } from "../sdk/tidegate.js";

export * from "../sdk/tidegate.js";

/** The server, with the path prefix that a proxy may have put it under. */
export const serverURL = new URL(".", location.href).href;

/**
 * @param {string} [token]
 * @param {(socket: WebSocket) => void} [onSocket] Sees each WebSocket before it opens.
 */
export function connect(token, onSocket) {
  return new Tidegate({
    WebSocket: class extends WebSocket {
      /** @param {string} url */
      constructor(url) {
        super(url);
        onSocket?.(this);
      }
    },
    url: serverURL,
    token: token || undefined,
    maxRetryMs: 5000,
    // Pages show every other failure, as the status of what failed.
    onError: (error) => error.code === "handler_failed" && reportError(error.cause),
  });
}
