// A browser's tabs in one process. Each runs its own copy of the SDK, and can be frozen, throttled or crashed.

import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import WebSocket from "ws";
import { mintToken } from "./server.js";

const entry = fileURLToPath(new URL("../../src/tidegate.js", import.meta.url));
const sdk = buildSync({ entryPoints: [entry], bundle: true, format: "iife", globalName: "sdk", write: false }).outputFiles[0].text;

export class Browser {
  /** The real sockets that tabs have opened. */
  sockets = [];
  /** The name of every lock and channel that was used. */
  names = new Set();
  channels = new Set();
  locks = new Map();
  lockWatchers = new Set();

  constructor(t, server) {
    Object.assign(this, { t, server });
  }

  /** Opens a tab with a shared client, which starts to connect. */
  open(options) {
    const tab = new Tab(this);
    const { Tidegate } = tab.load();
    tab.client = new Tidegate({
      url: this.server.url,
      token: () => mintToken({ jti: crypto.randomUUID() }),
      shared: true,
      // Longer than any test, so a reconnect that should be prompt cannot pass by backing off.
      retryMs: 600_000,
      maxRetryMs: 600_000,
      onStatus: (status) => tab.statuses.push(status),
      onError: (error) => tab.errors.push(error),
      ...options,
    });
    this.t.after(() => {
      tab.client.close();
      tab.crash();
    });
    tab.client.resume();
    return tab;
  }

  release(name, lock) {
    if (this.locks.get(name) !== lock) return;
    this.locks.delete(name);
    for (const watcher of this.lockWatchers) if (watcher.name === name && this.lockWatchers.delete(watcher)) watcher.grant();
  }
}

class Tab {
  statuses = [];
  errors = [];
  window = new EventTarget();
  document = new EventTarget();
  /** While true, its timers do not fire, as in a tab that has long been hidden. */
  throttled = false;
  /** While true, it loses what other tabs post, as Chromium's do in the debugger. */
  deaf = false;

  #browser;
  #state = "running";
  #tasks = [];
  #cleanups = [];

  constructor(browser) {
    this.#browser = browser;
  }

  /** The server's name for the connection that it uses, while it has one. */
  get connection() {
    return this.client.status.session?.connection;
  }

  /** Stops it without warning. It keeps its locks and sockets. */
  freeze() {
    this.#state = "frozen";
  }

  /** Runs what has waited, which nothing new may overtake. */
  async thaw() {
    while (this.#state === "frozen" && this.#tasks.length) {
      this.#tasks.shift()();
      await new Promise(setImmediate);
    }
    if (this.#state === "frozen") this.#state = "running";
  }

  crash() {
    this.#state = "dead";
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
  }

  load() {
    const globals = {
      navigator: { locks: { request: (...args) => this.#request(...args) } },
      BroadcastChannel: this.#channelClass(),
      WebSocket: this.#socketClass(),
      document: this.document,
      addEventListener: (...args) => this.window.addEventListener(...args),
      setTimeout: (task, ms) => this.#timer(setTimeout, task, ms),
      setInterval: (task, ms) => this.#timer(setInterval, task, ms),
      clearTimeout: (timer) => timer?.cancel(),
      clearInterval: (timer) => timer?.cancel(),
      crypto,
    };
    return new Function("globalThis", ...Object.keys(globals), `${sdk}; return sdk;`)(globals, ...Object.values(globals));
  }

  #run(task) {
    if (this.#state === "running") task();
    else if (this.#state === "frozen") this.#tasks.push(task);
  }

  #later(task) {
    setImmediate(() => this.#run(task));
  }

  #timer(start, task, ms) {
    let cancelled = false;
    const timer = start(() => {
      if (this.throttled || (start === setInterval && this.#state !== "running")) return;
      this.#run(() => cancelled || task());
    }, ms).unref();
    return {
      cancel() {
        cancelled = true;
        clearTimeout(timer);
      },
    };
  }

  #request(name, { ifAvailable, steal }, callback) {
    const browser = this.#browser;
    browser.names.add(name);
    return new Promise((resolve, reject) => {
      const held = browser.locks.get(name);
      const grant = (lock) => this.#later(() => Promise.resolve(callback(lock)).then(resolve).then(() => lock && browser.release(name, lock)));
      if (held && ifAvailable) return grant(null);
      if (held && !steal) return browser.lockWatchers.add({ name, grant: () => grant({}) });
      held?.onStolen();
      const lock = { onStolen: () => this.#later(() => reject(new DOMException("stolen", "AbortError"))) };
      browser.locks.set(name, lock);
      this.#cleanups.push(() => browser.release(name, lock));
      grant(lock);
    });
  }

  #channelClass() {
    const { channels, names } = this.#browser;
    const later = (task) => this.deaf || this.#later(task);
    return class {
      constructor(name) {
        this.name = name;
        names.add(name);
        channels.add(this);
      }

      postMessage(message) {
        for (const other of channels) if (other !== this && other.name === this.name) other.receive(structuredClone(message));
      }

      receive(data) {
        later(() => channels.has(this) && this.onmessage({ data }));
      }

      close() {
        channels.delete(this);
      }
    };
  }

  #socketClass() {
    const tab = this;
    return class extends WebSocket {
      constructor(url) {
        super(url);
        tab.#browser.sockets.push(this);
        tab.#cleanups.push(() => this.terminate());
      }

      emit(...args) {
        tab.#run(() => super.emit(...args));
      }
    };
  }
}
