// The real server, as a child process that a test can kill and start again at the same address.

import { execFile, spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const root = fileURLToPath(new URL("../../..", import.meta.url));

const secret = "a secret for tests, 32 bytes or more";

let built;

/** Returns the path of the server: $TEST_BINARY, or a build that Go skips while it is up to date. */
export function binary() {
  return (built ??= process.env.TEST_BINARY ? Promise.resolve(process.env.TEST_BINARY) : build());
}

async function build() {
  // One for each workspace, so that their test runs do not replace each other's.
  const path = join(process.cwd(), "node_modules", ".cache", process.platform === "win32" ? "tidegate.exe" : "tidegate");
  await promisify(execFile)("go", ["build", "-buildvcs=false", "-o", path, "."], { cwd: root });
  return path;
}

/** Returns a loopback port on which nothing listens. */
export async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** Signs a token that every test server accepts. Further fields become claims. */
export function mintToken({ sub = "alice", ttlMs = 3_600_000, subscribe = ["/**"], publish = ["/**"], ...claims } = {}) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const exp = Math.ceil((Date.now() + ttlMs) / 1000);
  const text = `${encode({ alg: "HS256", typ: "JWT" })}.${encode({ sub, exp, permissions: { subscribe, publish }, ...claims })}`;
  return `${text}.${createHmac("sha256", secret).update(text).digest("base64url")}`;
}

/**
 * Starts a server with an empty store. The caller ends it with `stop`.
 * `config` is the configuration file as an object, and `args` are further flags of `serve`.
 */
export async function startServer({ config = {}, args = [] } = {}) {
  const server = new Server(await freePort(), await mkdtemp(join(tmpdir(), "tidegate-test-")), config, args);
  await server.start();
  return server;
}

class Server {
  /** Everything that the process has printed. */
  output = "";
  #folder;
  #args;
  #process;

  constructor(port, folder, config, args) {
    this.port = port;
    this.url = `http://127.0.0.1:${port}`;
    this.dataDir = join(folder, "data");
    this.config = config;
    this.#folder = folder;
    this.#args = args;
  }

  /** Starts the process, on the same port and store as before, and waits until it is ready. */
  async start() {
    const file = join(this.#folder, "tidegate.yaml");
    await writeFile(file, JSON.stringify({ ...this.config, auth: { secret, ...this.config.auth } }));
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("TIDEGATE_")));
    const flags = ["--config", file, "--listen", `127.0.0.1:${this.port}`, "--data-dir", this.dataDir, ...this.#args];
    const child = (this.#process = spawn(await binary(), ["serve", ...flags], { env }));
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (this.output += text));

    const killOrphan = () => child.kill("SIGKILL");
    process.once("exit", killOrphan);
    child.once("exit", () => process.off("exit", killOrphan));

    const isReady = () => fetch(`${this.url}/readyz`).then((response) => response.ok, () => false);
    while (!(await isReady())) {
      if (!this.#running) throw new Error(`the server did not start:\n${this.output}`);
      await sleep(10);
    }
  }

  get #running() {
    return this.#process.exitCode === null && this.#process.signalCode === null;
  }

  /** Sends a signal and waits for the process to end. */
  async kill(signal = "SIGKILL") {
    if (!this.#running) return;
    this.#process.kill(signal);
    await once(this.#process, "exit");
  }

  async restart(signal) {
    await this.kill(signal);
    await this.start();
  }

  /** Removes the store of a server that is not running. */
  async wipe() {
    await rm(this.dataDir, { recursive: true });
  }

  /** Kills the process and removes its files. */
  async stop() {
    await this.kill();
    await rm(this.#folder, { recursive: true, force: true });
  }

  /** Calls the HTTP API as an admin, and returns the parsed answer. */
  async api(method, path, body) {
    const headers = { authorization: `Bearer ${mintToken({ sub: "backend", permissions: { subscribe: ["/**"], publish: ["/**"], admin: true } })}`, "content-type": "application/json" };
    const response = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return response.json();
  }

  /** Publishes one message. `fields` are those of the protocol, such as `qos`. */
  async publish(subject, data, fields) {
    const { results } = await this.api("POST", "/v1/publish", { subject, data, ...fields });
    return results[0];
  }

  /** Removes the snapshot of a subject. */
  delete(subject) {
    return this.api("DELETE", `/v1/snapshot/${encodeURIComponent(subject)}`);
  }
}
