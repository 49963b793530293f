export { TidegateError } from "./error.js";
export { matches, parsePattern, parseSubject } from "./subject.js";
export { Tidegate } from "./client.js";

/** @typedef {import("./client.js").ClientOptions} ClientOptions */
/** @typedef {import("./connection.js").ConnectionStatus} ConnectionStatus */
/** @typedef {import("./cursor.js").CursorStore} CursorStore */
/** @typedef {import("./deliveries.js").DeliveriesOptions} DeliveriesOptions */
/** @typedef {import("./deliveries.js").DeliveryState} DeliveryState */
/** @typedef {import("./draft.js").Draft} Draft */
/** @typedef {import("./draft.js").PublishOptions} PublishOptions */
/** @typedef {import("./drops.js").Dropped} Dropped */
/** @typedef {import("./error.js").ErrorCode} ErrorCode */
/** @typedef {import("./frames.js").PublishResult} PublishResult */
/** @typedef {import("./handler.js").Outcomes} Outcomes */
/** @typedef {import("./handler.js").ProcessedStore} ProcessedStore */
/** @typedef {import("./listings.js").HistoryOptions} HistoryOptions */
/** @typedef {import("./listings.js").ReadOptions} ReadOptions */
/** @typedef {import("./listings.js").SnapshotsOptions} SnapshotsOptions */
/** @typedef {import("./message.js").Deletion} Deletion */
/** @typedef {import("./message.js").WireMessage} WireMessage */
/** @typedef {import("./query.js").Query} Query */
/** @typedef {import("./query.js").QueryChange} QueryChange */
/** @typedef {import("./query.js").Where} Where */
/** @typedef {import("./subscription.js").SubscribeOptions} SubscribeOptions */
/** @typedef {import("./subscription.js").SubscriptionStatus} SubscriptionStatus */
/** @typedef {import("./update.js").UpdateOptions} UpdateOptions */
/** @typedef {import("./view.js").ViewOptions} ViewOptions */
/** @typedef {import("./worker.js").ConsumeOptions} ConsumeOptions */
/** @typedef {import("./worker.js").Worker} Worker */
/** @typedef {import("./worker.js").WorkerStatus} WorkerStatus */

/**
 * @template [T=unknown]
 * @typedef {import("./handler.js").Consumed<T>} Consumed
 */

/**
 * @template [Reply=unknown]
 * @typedef {import("./deliveries.js").Delivery<Reply>} Delivery
 */

/**
 * @template [Reply=unknown]
 * @typedef {import("./deliveries.js").DeliveryReport<Reply>} DeliveryReport
 */

/**
 * @template [T=unknown]
 * @typedef {import("./message.js").Message<T>} Message
 */

/**
 * @template [T=unknown]
 * @typedef {import("./message.js").Value<T>} Value
 */

/**
 * @template [T=unknown]
 * @typedef {import("./view.js").View<T>} View
 */

/**
 * @template [T=unknown]
 * @typedef {import("./listings.js").HistoryPage<T>} HistoryPage
 */

/**
 * @template [T=unknown]
 * @typedef {import("./listings.js").SnapshotsPage<T>} SnapshotsPage
 */

/**
 * @template [T=unknown]
 * @typedef {import("./subscription.js").Subscription<T>} Subscription
 */

/**
 * @template [T=unknown]
 * @typedef {import("./update.js").Updater<T>} Updater
 */

/**
 * @template [T=unknown]
 * @typedef {import("./update.js").UpdateResult<T>} UpdateResult
 */
