// Runs Tidegate and the chat's back end on loopback until Ctrl-C. Their data lasts only that long.

/** @import { Server } from "node:http" */
/** @import { AddressInfo } from "node:net" */
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

import { routes } from "./backend/routes.js";

const { values: flags } = parseArgs({
  options: { port: { type: "string", default: "3000" }, tidegate: { type: "string", default: "tidegate" } },
});

/** @param {Server} server @param {number} port 0 takes a free one. */
async function listen(server, port) {
  await once(server.listen(port, "127.0.0.1"), "listening");
  return /** @type {AddressInfo} */ (server.address()).port;
}

const backend = createServer();
const port = await listen(backend, Number(flags.port)).catch((error) => {
  console.error(`${error.message}. Choose another port with --port.`);
  process.exit(1);
});

const probe = createServer();
const address = `127.0.0.1:${await listen(probe, 0)}`;
await once(probe.close(), "close");

const settings = {
  url: `http://${address}`,
  tokenSecret: randomBytes(32).toString("hex"),
  authorizeSecret: `whsec_${randomBytes(32).toString("base64")}`,
};
backend.on("request", routes(settings));

const data = mkdtempSync(join(tmpdir(), "tidegate-chat-"));
const server = spawn(flags.tidegate, ["serve", "--config", join(import.meta.dirname, "tidegate.yaml"), "--listen", address, "--data-dir", data], {
  stdio: ["ignore", "ignore", "inherit"],
  env: {
    // Settings that are meant for another server must not reach this one.
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("TIDEGATE_"))),
    TIDEGATE_LOG_LEVEL: "warn",
    TIDEGATE_ALLOWED_ORIGINS: `http://127.0.0.1:${port},http://localhost:${port}`,
    TIDEGATE_AUTH_SECRET: settings.tokenSecret,
    TIDEGATE_AUTH_AUTHORIZE_URL: `http://127.0.0.1:${port}/authorize`,
    TIDEGATE_AUTH_AUTHORIZE_SECRET: settings.authorizeSecret,
  },
});
server.on("error", (error) => console.error(`${error.message}. Put tidegate on your PATH, or give its path with --tidegate.`));
server.on("close", (code) => process.exit(server.killed || code === 0 ? 0 : 1));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => server.kill());
process.on("exit", () => {
  server.kill("SIGKILL");
  rmSync(data, { recursive: true, force: true });
});

while (!(await fetch(`${settings.url}/readyz`).then(({ ok }) => ok, () => false))) await sleep(50);
console.log(`The chat is at http://127.0.0.1:${port}/ until you press Ctrl-C.`);
