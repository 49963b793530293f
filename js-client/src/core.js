import { createChannel } from "./channel.js";
import { within } from "./deadline.js";
import { encodeDraft, randomName } from "./draft.js";
import { callSafely, closedError, finalStatus, TidegateError } from "./error.js";
import { retryDelay } from "./frames.js";
import { toMessage } from "./message.js";
import { Subscription } from "./subscription.js";

// What workers and requests, whose code loads on first use, need of the other modules. Were they to
// import it, a bundler would split it off as one more file, which every page would have to fetch.
// These are lists because a minifier keeps the keys of an object, and every page would carry those too.

export const forWorkers = /** @type {const} */ ([TidegateError, callSafely, closedError, createChannel, encodeDraft, finalStatus, retryDelay, toMessage]);

export const forRequests = /** @type {const} */ ([Subscription, TidegateError, closedError, randomName, within]);
