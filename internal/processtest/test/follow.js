// Subscribes to everything through the SDK, given only a list of servers, and prints what happens.
//
//   node follow.js TOKEN URL...
import process from "node:process";
import WebSocket from "ws";
import { Tidegate } from "../../../js-client/src/tidegate.js";

const [token, ...urls] = process.argv.slice(2);

const client = new Tidegate({
  urls,
  token,
  WebSocket,
  onStatus: (status) => status.state === "open" && console.log("open", `:${new URL(status.url).port}`),
});

client.subscribe("/**", (message) => console.log(message.type, message.subject, message.raw), {
  onStatus: ({ state }) => (state === "live" || state === "resynced") && console.log(state),
});

process.stdin.on("end", () => client.close()).resume();
