// The client of the wire workload: the SDK with no option set.
//
//   node wire.js view|subscribe PATTERN URL TOKEN
//
// Each line of input has a number of connections and a digest of the table. It prints "exact" once it has connected
// so often, is live, and holds rows whose texts have that digest.
import console from "node:console";
import { createHash } from "node:crypto";
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { Tidegate } from "../js-client/src/tidegate.js";

const [method, pattern, url, token] = process.argv.slice(2);

let connections = 0;
const client = new Tidegate({
  url,
  token,
  WebSocket,
  onStatus: ({ state }) => {
    if (state === "open") connections++;
  },
});

/** Keeps the rows as a program without a view would. */
function subscribe() {
  /** @type {Map<string, { raw?: string }>} */
  const messages = new Map();
  const subscription = client.subscribe(pattern, (message) => {
    if (message.deleted) messages.delete(message.subject);
    else messages.set(message.subject, message);
  });
  return {
    messages,
    get status() {
      return subscription.status;
    },
  };
}

const table = method === "view" ? client.view(pattern) : subscribe();

function digest() {
  const hash = createHash("sha256");
  for (const subject of [...table.messages.keys()].sort()) hash.update(`${subject} ${table.messages.get(subject)?.raw}\n`);
  return hash.digest("hex");
}

// The benchmark ends this process if a condition never holds.
for await (const line of createInterface({ input: process.stdin })) {
  const [count, wanted] = line.split(" ");
  while (connections < Number(count) || table.status.state !== "live" || digest() !== wanted) await sleep(20);
  console.log("exact");
}
