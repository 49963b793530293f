// Counts upwards at QoS 2 from one MQTT.js client to another, in each version and over each
// transport, and complains of any number that is out of turn.
//
//   node mqtt.js TOKEN MQTT_ADDRESS,HTTP_URL...
//
// For each line of input it prints "flowing" once every count has moved on. At the end of its input
// it waits for all that was sent, and prints how far each topic got.
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import mqtt from "mqtt";

const [password, ...nodes] = process.argv.slice(2);
const inFlight = 8;

async function connect(clientId, protocol, protocolVersion) {
  const servers = nodes.map((node) => {
    const [tcp, http] = node.split(",");
    const { hostname, port } = new URL(protocol === "ws" ? http : `mqtt://${tcp}`);
    return { protocol, host: hostname, port: Number(port) };
  });
  const client = await mqtt.connectAsync({
    servers,
    protocol,
    path: protocol === "ws" ? "/mqtt" : undefined,
    protocolVersion,
    clientId,
    username: "ignored",
    password,
    clean: false,
    properties: { sessionExpiryInterval: 3600 },
    resubscribe: false,
    reconnectPeriod: 50,
    reconnectOnConnackError: true,
  });
  client.on("error", () => {}); // a node is down
  client.on("connect", ({ sessionPresent }) => sessionPresent || console.error(clientId, "lost its session"));
  return client;
}

async function count(protocol, version) {
  const topic = `count/${protocol}${version}`;
  const [from, to] = await Promise.all(["from", "to"].map((end) => connect(`${end} ${topic}`, protocol, version)));
  const state = { topic, sent: 0, received: 0, completed: 0, running: true, clients: [from, to] };
  let ready = true; // MQTT.js fails a publish that it is given while it resends, if it is cut off then
  const fill = () => {
    while (ready && state.running && state.sent - Math.min(state.received, state.completed) < inFlight) {
      from.publish(topic, String(++state.sent), { qos: 2 }, (error) => {
        if (error) console.error(topic, error);
        state.completed++;
        fill();
      });
    }
  };
  from.on("close", () => (ready = false));
  from.on("connect", () => {
    ready = true;
    fill();
  });
  to.on("message", (_, payload) => {
    if (Number(payload) !== state.received + 1) console.error(`${topic}: ${payload} came after ${state.received}`);
    state.received = Number(payload);
    fill();
  });
  await to.subscribeAsync(topic, { qos: 2 });
  fill();
  return state;
}

async function until(condition) {
  while (!condition()) await sleep(5);
}

const counts = await Promise.all([count("mqtt", 4), count("mqtt", 5), count("ws", 4), count("ws", 5)]);

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
while (!(await lines.next()).done) {
  const goals = counts.map(({ sent }) => sent + 2 * inFlight);
  await until(() => counts.every(({ received }, i) => received >= goals[i]));
  console.log("flowing");
}

for (const state of counts) state.running = false;
await until(() => counts.every(({ sent, received, completed }) => received === sent && completed === sent));
await Promise.all(counts.flatMap(({ clients }) => clients.map((client) => client.endAsync())));
console.log(JSON.stringify(Object.fromEntries(counts.map(({ topic, sent }) => [topic, sent]))));
