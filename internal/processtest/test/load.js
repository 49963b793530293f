// Publishes and subscribes through the SDK on every server until its input ends, and then
// prints one line of counts. It prints "live" first, once every subscriber is.
//
//   node load.js TOKEN URL...
import process from "node:process";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { Tidegate } from "../../../js-client/src/tidegate.js";

const [token, ...urls] = process.argv.slice(2);

const PUBLISH_EVERY_MS = 20;
const MOST_UNANSWERED = 200;
const PATIENCE_MS = 60_000;

const counts = {
  acknowledged: 0,
  keyless: 0, // how many of those had no key
  failed: 0,
  lost: 0,
  duplicated: 0,
  reordered: 0,
  resyncs: 0,
  connections: 0,
};

/** @type {Map<string, number>} The seq that each publish was answered with, by subject and number. */
const acknowledged = new Map();

/**
 * Returns a client that goes back to its home whenever it can, so that every server keeps some.
 * @param {string} home
 */
function connect(home) {
  return new Tidegate({
    urls: urls.map((url) => ({ url, weight: url === home ? 1000 : 1 })),
    token,
    WebSocket,
    timeoutMs: 3000,
    maxRetryMs: 2000,
    onStatus: ({ state }) => state === "open" && counts.connections++,
  });
}

/**
 * Publishes 1, 2, 3, … without waiting for each answer, and standard messages among them.
 * @param {Tidegate} client
 * @param {string} subject
 * @param {AbortSignal} stop
 */
async function publish(client, subject, stop) {
  const unanswered = new Set();
  for (let number = 1; !stop.aborted; number++) {
    const answer = client
      .publish(subject, number)
      .then(({ seq = 0 }) => acknowledged.set(`${subject} ${number}`, seq))
      .catch((error) => {
        counts.failed++;
        console.error(subject, number, error);
      })
      .finally(() => unanswered.delete(answer));
    unanswered.add(answer);
    if (number % 10 === 0) client.publish(`/standard${subject}`, number, { qos: "standard" }).catch(() => {}); // at most once

    if (unanswered.size >= MOST_UNANSWERED) await Promise.race(unanswered);
    await sleep(PUBLISH_EVERY_MS);
  }
  await Promise.all(unanswered);
}

/**
 * Publishes over HTTP without a key, which would hide it if a node applied a stream message twice.
 * One that fails may take effect at any later time, so each has a subject of its own and none is repeated.
 * @param {string} url
 * @param {string} prefix
 * @param {AbortSignal} stop
 */
async function publishKeyless(url, prefix, stop) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  for (let i = 1; !stop.aborted; i++) {
    const subject = `${prefix}/${i}`;
    const answer = await fetch(`${url}/v1/publish${subject}`, { method: "POST", headers, body: "1" })
      .then((response) => response.json())
      .catch(() => ({}));
    const { seq } = /** @type {{ seq?: number }} */ (answer);
    if (seq) {
      acknowledged.set(`${subject} 1`, seq);
      counts.keyless++;
    }
    await sleep(PUBLISH_EVERY_MS);
  }
}

/** Judges each message as it arrives. */
class Subscriber {
  /** @type {Map<string, number>} Like `acknowledged`. */
  #received = new Map();
  /** @type {Map<string, number>} */
  #lastNumbers = new Map();
  #lastSeq = 0;

  /** @param {Tidegate} client */
  constructor(client) {
    this.subscription = client.subscribe("/load/**", (message) => this.#receive(message), {
      snapshot: "none",
      onStatus: ({ state }) => state === "resynced" && counts.resyncs++,
    });
  }

  /** @param {import("../../../js-client/src/tidegate.js").Message} message */
  #receive({ subject, data, seq = 0 }) {
    const number = Number(data);
    const name = `${subject} ${number}`;
    if (this.#received.has(name)) counts.duplicated++;
    else if (seq <= this.#lastSeq || number < (this.#lastNumbers.get(subject) ?? 0)) counts.reordered++;
    this.#received.set(name, seq);
    this.#lastNumbers.set(subject, number);
    this.#lastSeq = seq;
  }

  /** Counts the acknowledged messages that have not arrived with the seq of their answer. */
  get missing() {
    return [...acknowledged].filter(([name, seq]) => this.#received.get(name) !== seq).length;
  }
}

/** @param {() => boolean} condition */
async function until(condition) {
  for (const deadline = Date.now() + PATIENCE_MS; !condition(); await sleep(50)) {
    if (Date.now() > deadline) return false;
  }
  return true;
}

const readers = [...urls, ...urls].map(connect);
const subscribers = readers.map((client) => new Subscriber(client));
if (!(await until(() => subscribers.every(({ subscription }) => subscription.status.state === "live")))) {
  throw new Error("some subscribers never went live");
}
console.log("live");

const stop = new AbortController();
const writers = urls.map(connect);
const publishing = [
  ...writers.map((client, i) => publish(client, `/load/${i}`, stop.signal)),
  ...urls.map((url, i) => publishKeyless(url, `/load/keyless/${i}`, stop.signal)),
];
await finished(process.stdin.resume());
stop.abort();
await Promise.all(publishing);

await until(() => subscribers.every(({ missing }) => missing === 0));
counts.acknowledged = acknowledged.size;
counts.lost = subscribers.reduce((sum, { missing }) => sum + missing, 0);
console.log(JSON.stringify(counts));
for (const client of [...readers, ...writers]) client.close();
