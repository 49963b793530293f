import { within } from "./deadline.js";
import { closedError, loadFailed, TidegateError } from "./error.js";
import { toMessage } from "./message.js";
import { checkOptions } from "./options.js";
import { copyQuery } from "./query.js";
import { socketURL } from "./servers.js";
import { parsePatterns } from "./subject.js";

/** What the modules behind reads.js need of the others; see core.js, which a subscription cannot import without a cycle. */
export const forReads = /** @type {const} */ ([TidegateError, checkOptions, closedError, copyQuery, parsePatterns, socketURL, toMessage, within]);

/** Loads the calls that read by HTTP. */
export const loadReads = () => import("./reads.js").catch(loadFailed);
