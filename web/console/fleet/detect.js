import { connect } from "../sdk.js";
import { positions } from "./reports.js";

/** Snapshots older than this were left in the store by an earlier run. */
const freshMs = 10_000;

/** What the server said when it was last asked. */
export let demoIsRunning = false;

/** @type {Promise<boolean> | undefined} The question under way, which the demo's pages share. */
let asking;

/** Finds out whether the demo's fleet is driving. It asks over a WebSocket, where a refusal is no error in the browser's log. */
export async function detectDemo() {
  demoIsRunning = await (asking ??= ask().finally(() => (asking = undefined)));
  return demoIsRunning;
}

/** @returns {Promise<boolean>} */
async function ask() {
  const client = connect();
  let serverTime = 0;
  try {
    return await new Promise((resolve) => {
      client.watch((status) => {
        if (status.state === "open") serverTime = status.session.time;
        else if (status.state !== "connecting") resolve(false);
      });
      client.subscribe(positions, ({ time }) => serverTime - time < freshMs && resolve(true), {
        onStatus: ({ state }) => state === "catching_up" || resolve(false),
      });
    });
  } finally {
    client.close();
  }
}
