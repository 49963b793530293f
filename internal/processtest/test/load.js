// Publishes and subscribes through the SDK on every server, and prints a line of JSON for all that
// happens, which load_test.go judges. A first line of input starts the publishers, and a second stops them.
// Each publishes BURST messages whenever the clock is at a multiple of BEAT_MS.
//
//   node load.js BEAT_MS BURST TOKEN URL...
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { Tidegate } from "../../../js-client/src/tidegate.js";

const [beat, burst, token, ...urls] = process.argv.slice(2);

const MOST_UNANSWERED = 200;

/** @typedef {(event: string, more?: { subject?: string, number?: unknown, seq?: number, problem?: string }) => void} Report */

/** @param {number} published how many messages a publisher has sent */
async function pace(published) {
  if (published % Number(burst) === 0) await sleep(Number(beat) - (Date.now() % Number(beat)));
}

/**
 * @param {string} kind
 * @param {number} index
 * @returns {Report}
 */
function reporter(kind, index) {
  return (event, more) => console.log(JSON.stringify({ kind, index, event, ...more }));
}

/**
 * Returns a client that goes back to its home whenever it can, so that every server keeps some.
 * @param {string} home
 * @param {Report} report
 */
function connect(home, report) {
  return new Tidegate({
    urls: urls.map((url) => ({ url, weight: url === home ? 1000 : 1 })),
    token,
    WebSocket,
    timeoutMs: 3000,
    maxRetryMs: 2000,
    onStatus: ({ state }) => state === "open" && report("connected"),
  });
}

/**
 * @param {string} home
 * @param {number} index
 */
function subscribe(home, index) {
  const report = reporter("SDK subscriber", index);
  connect(home, report).subscribe("/load/**", ({ subject, data, seq }) => report("received", { subject, number: data, seq }), {
    snapshot: "none",
    onStatus: ({ state }) => {
      if (state === "live") report("settled");
      if (state === "resynced") report("failed", { problem: "it could not resume from its cursor" });
    },
  });
}

/**
 * Publishes 1, 2, 3, … without waiting for each answer, and standard messages among them.
 * @param {string} home
 * @param {number} index
 * @param {AbortSignal} stop
 */
async function publish(home, index, stop) {
  const report = reporter("SDK publisher", index);
  const client = connect(home, report);
  const subject = `/load/sdk/${index}`;
  const unanswered = new Set();
  for (let number = 1; !stop.aborted; number++) {
    const answer = client
      .publish(subject, number)
      .then(({ seq }) => report("acknowledged", { subject, number, seq }))
      .catch((error) => report("failed", { problem: `number ${number}: ${error}` }))
      .finally(() => unanswered.delete(answer));
    unanswered.add(answer);
    if (number % 10 === 0) client.publish(`/standard${subject}`, number, { qos: "standard" }).catch(() => {}); // at most once

    if (unanswered.size >= MOST_UNANSWERED) await Promise.race(unanswered);
    await pace(number);
  }
  await Promise.all(unanswered);
  report("settled");
}

/**
 * Publishes over HTTP without a key, which would hide it if a node applied a stream message twice.
 * One that fails may take effect at any later time, so it is not repeated, and is the last of its subject.
 * @param {string} url
 * @param {number} index
 * @param {AbortSignal} stop
 */
async function publishKeyless(url, index, stop) {
  const report = reporter("HTTP publisher", index);
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  for (let series = 1, number = 1, tries = 0; !stop.aborted; await pace(++tries)) {
    const subject = `/load/http/${index}/${series}`;
    const answer = await fetch(`${url}/v1/publish${subject}`, { method: "POST", headers, body: String(number) })
      .then((response) => response.json())
      .catch(() => ({}));
    const { seq } = /** @type {{ seq?: number }} */ (answer);
    if (seq) report("acknowledged", { subject, number, seq });
    [series, number] = seq ? [series, number + 1] : [series + 1, 1];
  }
  report("settled");
}

const stop = new AbortController();
const input = createInterface({ input: process.stdin });
input.on("close", () => process.exit());
input.once("line", () => {
  input.once("line", () => stop.abort());
  for (const [index, url] of urls.entries()) {
    void publish(url, index, stop.signal);
    void publishKeyless(url, index, stop.signal);
  }
});
urls.forEach(subscribe);
