// What sharing needs of the browser: locks, channels and the page's life cycle, each until a signal aborts.

/** The page has said that it is about to stop, and has not come back. */
let asleep = false;

onSleep(() => (asleep = true));
onWake(() => (asleep = false));

/**
 * @param {(event: Event) => void} listener
 * @param {AbortSignal} [signal]
 */
function onSleep(listener, signal) {
  globalThis.addEventListener?.("pagehide", listener, { signal });
  globalThis.document?.addEventListener("freeze", listener, { signal });
}

/**
 * @param {(event: Event) => void} listener
 * @param {AbortSignal} [signal]
 */
function onWake(listener, signal) {
  globalThis.addEventListener?.("pageshow", listener, { signal });
  globalThis.document?.addEventListener("resume", listener, { signal });
}

export function canShare() {
  return Boolean(globalThis.navigator?.locks && globalThis.BroadcastChannel && globalThis.crypto?.subtle);
}

/**
 * Resolves when the page is awake, and then calls `leave` before it freezes, closes or enters the
 * back/forward cache. A page must take no lock between that warning and its sleep.
 * @param {AbortSignal} signal
 * @param {() => void} leave
 */
export async function whileAwake(signal, leave) {
  if (asleep) await new Promise((resolve) => onWake(resolve, signal));
  onSleep(leave, signal);
}

/**
 * Takes a lock if it is free, and tells whether it was. No tab ever queues for one: it might be frozen when its turn came.
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {() => void} [onStolen]
 * @returns {Promise<boolean>}
 */
export function hold(name, signal, onStolen) {
  return new Promise((resolve, reject) => {
    let held = false;
    const keep = (/** @type {Lock | null} */ lock) => {
      held = Boolean(lock) && !signal.aborted;
      resolve(held);
      return held && new Promise((release) => signal.addEventListener("abort", release));
    };
    navigator.locks.request(name, { ifAvailable: true }, keep).catch((error) => (held ? onStolen?.() : reject(error)));
  });
}

/**
 * Frees a lock that another tab holds.
 * @param {string} name
 */
export function evict(name) {
  return navigator.locks.request(name, { steal: true }, () => {}).catch(() => {});
}

/**
 * Calls `onFree` when a lock is released, which the browser does also for a tab that has crashed.
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {() => void} onFree
 */
export function watchLock(name, signal, onFree) {
  navigator.locks.request(name, { mode: "shared", signal }, onFree).catch(() => {});
}

/**
 * Opens a channel to other tabs, and returns the function that posts on it.
 * @template Message
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {(message: Message) => void} onMessage
 * @returns {(message: Message) => void}
 */
export function openChannel(name, signal, onMessage) {
  const channel = new BroadcastChannel(name);
  channel.onmessage = ({ data }) => signal.aborted || onMessage(data);
  signal.addEventListener("abort", () => channel.close());
  return (message) => signal.aborted || channel.postMessage(message);
}
