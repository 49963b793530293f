// The subscribers of the failover workload: SDK clients with the default delays, which all start on the first URL.
//
//   node failover.js COUNT SUBJECT URL...
//
// It prints "live" once all are, and then "back" for each that is live again on another server. Given the number of
// messages sent, as a line of input, it prints "complete" once all have them. Any other line is a fault.
import console from "node:console";
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { URL } from "node:url";
import WebSocket from "ws";
import { Tidegate } from "../js-client/src/tidegate.js";

const [count, subject, ...urls] = process.argv.slice(2);

/** Makes the first URL the first choice. Once it has failed, the SDK rests it whatever its weight. */
const HOME_WEIGHT = 1e9;
/** A stamp ends with the message's number. */
const COUNTER_DIGITS = 8;

class Subscriber {
  received = 0;
  timesLive = 0;
  #atHome = false;

  constructor() {
    const client = new Tidegate({
      urls: urls.map((url, i) => ({ url, weight: i === 0 ? HOME_WEIGHT : 1 })),
      WebSocket,
      onStatus: (status) => {
        if (status.state === "open") this.#atHome = new URL(status.url).port === new URL(urls[0]).port;
      },
    });
    // Without snapshots, nothing but a replay can fill the gap.
    client.subscribe(subject, ({ data }) => this.#receive(data), { snapshot: "none", onStatus: (status) => this.#enter(status) });
  }

  /** @param {{ stamp: string }} data */
  #receive({ stamp }) {
    const counter = Number(stamp.slice(-COUNTER_DIGITS));
    if (counter !== this.received) console.log(`message ${counter} came in place of ${this.received}`);
    this.received = counter + 1;
  }

  /** @param {import("../js-client/src/tidegate.js").SubscriptionStatus} status */
  #enter({ state }) {
    if (state === "waiting" || state === "catching_up") return;
    if (state !== "live") return console.log(`a subscription was ${state}`);
    this.timesLive++;
    if (this.timesLive === 2 && !this.#atHome) console.log("back");
    else if (this.timesLive > 1 || !this.#atHome) console.log("a subscriber moved of its own accord");
  }
}

const subscribers = Array.from({ length: Number(count) }, () => new Subscriber());

/**
 * The benchmark ends this process if the condition never holds.
 * @param {(subscriber: Subscriber) => boolean} condition
 */
async function untilAll(condition) {
  while (!subscribers.every(condition)) await sleep(10);
}

await untilAll(({ timesLive }) => timesLive > 0);
console.log("live");

for await (const line of createInterface({ input: process.stdin })) {
  await untilAll(({ received }) => received === Number(line));
  console.log("complete");
}
