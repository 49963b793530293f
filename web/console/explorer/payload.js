import { count, indent, shorten } from "../ui/format.js";

/** @import { Message } from "../sdk.js" */

// Both work from the text as it was published. The parsed data would round big integers.

/** @param {Message} message */
export const oneLine = (message) => (message.deleted ? "deleted" : (message.append ? "+ " : "") + sizeOfBytes(message) + shorten(message.raw, 300));

/** @param {Message} message */
export const inFull = (message) => (message.deleted ? "deleted" : sizeOfBytes(message) + shorten(indent(message.raw), 100_000));

/** @param {Message} message */
const sizeOfBytes = ({ data }) => (data instanceof Uint8Array ? `${count(data.length, "byte")} in base64: ` : "");
