import { createChannel } from "./channel.js";
import { encodeDraft, randomName } from "./draft.js";
import { closedError, finalStatus, TidegateError } from "./error.js";
import { retryDelay } from "./frames.js";
import { toMessage } from "./message.js";
import { Subscription } from "./subscription.js";

/**
 * What workers and requests, whose code loads on first use, need of the other modules. Were they to
 * import it, a bundler would split it off as one more file, which every page would have to fetch.
 */
export const core = { Subscription, TidegateError, closedError, createChannel, encodeDraft, finalStatus, randomName, retryDelay, toMessage };

/** @typedef {typeof core} Core */
