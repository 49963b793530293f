// Compiled, never run. A line after @ts-expect-error fails the build if its types have become `any`.

import { Tidegate, TidegateError, type Consumed, type Message, type PublishResult, type SubscriptionStatus, type View, type WorkerStatus } from "@tidegate/client";
import { useView } from "@tidegate/client/react";
import { ProcessedFile } from "@tidegate/client/node";
import WebSocket from "ws";

type Quote = { price: number };

const client = new Tidegate({ urls: ["https://a", { url: new URL("https://b"), weight: 2 }], token: async () => "token", WebSocket });
new Tidegate({ url: "/", WebSocket: globalThis.WebSocket });
// @ts-expect-error
new Tidegate({ address: "/" });

client.subscribe<Quote>("/stocks/**", (message) => {
  // @ts-expect-error
  message.data.price;
  if (message.deleted) return;
  message.data.price satisfies number;
  // @ts-expect-error
  message.data.volume;
}, { cursorStore: localStorage, signal: AbortSignal.timeout(1) });

client.subscribe("/stocks/**", (message) => {
  // @ts-expect-error
  if (!message.deleted) message.data.price;
});

for await (const message of client.subscribe<Quote>(["/a", "/b"], { last: 5 })) message satisfies Message<Quote>;
// @ts-expect-error
client.subscribe("/a", { snapshot: "some" });

export function explain(status: SubscriptionStatus): string {
  if (status.state === "resynced") return status.reason;
  if (status.state === "denied") return status.error.code;
  // @ts-expect-error
  return status.reason;
}

const view: View<Quote> = client.view<Quote>("/stocks/**");
view.messages.get("/a")?.data.price satisfies number | undefined;
// @ts-expect-error
view.messages.clear();
// @ts-expect-error
useView<Quote>(client, "/stocks/**").messages.get("/a")?.data.volume;
view.rows[0].data.price satisfies number;
view.total satisfies number;
view.query.offset satisfies number | undefined;
view.error?.code satisfies string | undefined;
view.update({ where: { price: { $gt: 1 } }, order_by: ["-price"], limit: null, offset: undefined });
// @ts-expect-error
view.update({ order_by: "-price" });
// @ts-expect-error
view.rows.pop();
useView<Quote>(client, "/stocks/**", { where: { price: 1 }, limit: 5 }).rows[0].data.price satisfies number;
client.subscribe("/a", { where: { price: 1 } });
if (client.status.state === "open") client.status.session.user satisfies string;

(await client.publish("/a", new Uint8Array(1), { qos: "standard" })) satisfies PublishResult;
(await client.publishBatch([{ subject: "/a", data: 1 }])) satisfies PublishResult[];
await client.publishBatch([{ subject: "/a", deleted: true }]);
// @ts-expect-error
await client.publishBatch([{ subject: "/a" }]);
(await client.request<Quote>("/quote", "IBM")).data.price satisfies number;
// @ts-expect-error
await client.publish("/a", 1, { qos: "exactly_once" });
// @ts-expect-error
new TidegateError("timeout", "late").code satisfies number;

client.subscribe("/a", { priority: "high" });
// @ts-expect-error
client.view("/a", { priority: "urgent" });
await client.publish("/a", 1, { expires_at: new Date(), deliver_at: new Date() });
// @ts-expect-error
await client.publish("/a", 1, { delay_ms: "5s" });

const worker = client.consume<Quote>("billing", async (message, { reject, postpone, ackWith }) => {
  message satisfies Consumed<Quote>;
  message.message_id satisfies string;
  // @ts-expect-error
  message.data.price;
  if (message.deleted) return reject("deleted");
  if (message.data.price < 0) postpone(1000) satisfies never;
  // @ts-expect-error
  ackWith([{ topic: "/a" }]);
  return ackWith([{ subject: "/a", data: message.data.price + message.attempt, delay_ms: 5 }]);
}, { concurrency: 2, processed: new Set<string>(), onStatus: (status) => status.state === "denied" && status.error.code });
client.consume("billing", () => {}, { onDropped: ({ count, total }) => (count + total) satisfies number });
client.consume("billing", () => {}, { processed: { has: async (id) => id.length > 0, add: async () => {} } });
// @ts-expect-error
client.consume("billing", () => {}, { processed: new Map<string, boolean>() });
worker.status satisfies WorkerStatus;
worker.close() satisfies Promise<void>;

client.consume("dev-7", (_, { reply }) => reply({ km: 1 }), { processed: new ProcessedFile("done", { keep: 100 }) });
await client.publish("/stop", true, { supersedes: ["/drive"] });
// @ts-expect-error
await client.publish("/stop", true, { supersedes: "/drive" });
(await client.deliveries<Quote>(1, { waitMs: 1000 })).deliveries[0].reply?.price satisfies number | undefined;
for await (const { counts } of client.followDeliveries(1, { state: "pending", limit: 0 })) counts.cancelled satisfies number;
// @ts-expect-error
await client.deliveries(1, { state: "done" });

await client.publish("/a", "piece", { headers: { traceparent: "00-1" }, append: true, if_seq: 0 });
await client.publishBatch([{ subject: "/a", data: 1, ephemeral: true }]);
// @ts-expect-error
await client.publish("/a", 1, { headers: { count: 1 } });
// @ts-expect-error
await client.publish("/a", 1, { from: "bob" });
new TidegateError("conflict", "changed").seq satisfies number | undefined;
view.rows[0].from satisfies string | undefined;
client.consume("billing", ({ headers, append }) => [headers?.traceparent satisfies string | undefined, append satisfies true | undefined]);

(await client.update<number>("/count", async (count = 0, message) => count + (message?.seq ?? 0), { ephemeral: true }))?.data satisfies number | undefined;
// @ts-expect-error
await client.update<number>("/count", (count) => count + 1);
// @ts-expect-error
await client.update("/count", () => 1, { if_seq: 1 });
(await client.history<Quote>(["/a", "/b"], { before: Infinity, until: new Date(), limit: 5 })).messages satisfies Message<Quote>[];
(await client.snapshots<Quote>("/a/*", { order_by: ["-price"], limit: 1 })).messages[0].data.price satisfies number;
client.view("/a/*", { initial: (await client.snapshots("/a/*")).messages });
(await client.subscribe<Quote>("/a", () => {}, { last: 5 }).older(5)) satisfies Message<Quote>[];
(await client.subscribe<Quote>("/a", { last: 5 }).older(5, { timeoutMs: 1000 })) satisfies Message<Quote>[];
