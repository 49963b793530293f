import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Window } from "happy-dom";
import { createElement, StrictMode } from "react";
import { renderToString } from "react-dom/server";
import { useView } from "../src/react.js";
import { realClient, until } from "./support/real.js";
import { startServer } from "./support/server.js";

// react-dom looks for a page when it loads.
const window = (globalThis.window = new Window());
globalThis.document = window.document;
globalThis.navigator ??= window.navigator;
const { createRoot, hydrateRoot } = await import("react-dom/client");

let server;
before(async () => (server = await startServer()));
after(() => Promise.all([server.stop(), window.happyDOM.close()]));

function Prices({ client, pattern, initial, onRender }) {
  const { messages, status } = useView(client, [pattern], { initial });
  onRender?.(messages);
  return createElement("p", null, `${status.state}: ${[...messages.values()].map(({ data }) => data).join()}`);
}

const page = (props) => createElement(StrictMode, null, createElement(Prices, props));

test("under StrictMode a view follows updates, deletes and a new pattern, and ends with its component", async (t) => {
  await server.publish("/nyse/IBM", 1);
  await server.publish("/lse/BP", 9);
  const open = new Set();
  const cutAt = ({ op, id }) => {
    if (op === "subscribed") open.add(id);
    if (op === "unsubscribed") open.delete(id);
  };
  const { client, errors, sockets } = realClient(t, server, { cutAt });
  const warnings = t.mock.method(console, "error");
  const container = window.document.createElement("div");
  const shows = (text) => until(() => container.textContent === text);
  const maps = new Set();

  const root = createRoot(container);
  root.render(page({ client, pattern: "/nyse/*", onRender: (messages) => maps.add(messages) }));
  await shows("live: 1");
  await server.publish("/nyse/KO", 2);
  await shows("live: 1,2");
  await server.delete("/nyse/IBM");
  await shows("live: 2");
  assert.deepEqual([...maps].map(({ size }) => size).slice(-3), [1, 2, 1], "a map never changes after it was rendered");

  root.render(page({ client, pattern: "/lse/*" }));
  await shows("live: 9");
  await until(() => open.size === 1);
  root.unmount();
  await until(() => open.size === 0);
  assert.deepEqual([errors, sockets.length, warnings.mock.callCount()], [[], 1, 0]);
});

test("a new query keeps the old rows until its own have come, and a refused one is told", async (t) => {
  for (const n of [1, 2, 3]) await server.publish(`/paged/${n}`, { n });
  const { client, errors } = realClient(t, server);
  const container = window.document.createElement("div");
  const root = createRoot(container);
  const results = [];
  function Orders({ query }) {
    const { rows, total, error } = useView(client, "/paged/*", query);
    const text = `${rows.map(({ data }) => data.n)} of ${total}${error ? `, ${error.code}` : ""}`;
    if (text !== results.at(-1)) results.push(text);
    return text;
  }

  const steps = [
    [{ order_by: ["-n"], limit: 2 }, "3,2 of 3"],
    [{ order_by: ["-n"], limit: 2, offset: 2 }, "1 of 3"],
    [{ where: { n: { $below: 3 } } }, "1 of 3, bad_request"],
    [{ order_by: ["-n"], limit: 2, offset: 2 }, "1 of 3"],
    [{ where: { n: { $lt: 3 } } }, "1,2 of 2"],
    [{}, "1,2,3 of 3"],
  ];
  for (const [query, text] of steps) {
    root.render(createElement(StrictMode, null, createElement(Orders, { query })));
    await until(() => container.textContent === text);
  }
  root.unmount();
  assert.deepEqual([results, errors.length], [[" of 0", ...steps.map(([, text]) => text)], 1]);
});

test("a page rendered on the server from a snapshot opens nothing, hydrates, and catches up", async (t) => {
  for (const [name, data] of Object.entries({ a: 1, b: 2, c: 3 })) await server.publish(`/ssr/${name}`, data);
  const { messages: initial } = await server.api("GET", "/v1/snapshot/**");
  const { client } = realClient(t, server);
  const element = page({ client, pattern: "/ssr/*", initial });

  const container = window.document.createElement("div");
  container.innerHTML = renderToString(element);
  assert.equal(container.textContent, "waiting: 1,2,3");
  assert.equal(client.status.state, "idle");

  await server.delete("/ssr/a");
  await server.publish("/ssr/b", 4);
  const mismatches = [];
  const root = hydrateRoot(container, element, { onRecoverableError: (error) => mismatches.push(error) });
  await until(() => container.textContent === "live: 4,3");
  root.unmount();
  assert.deepEqual(mismatches, []);
});
