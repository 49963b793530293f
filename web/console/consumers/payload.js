import { indent, shorten } from "../ui/format.js";

/** @import { ListedMessage } from "./api.js" */

const mostCharacters = 10_000;

/**
 * Returns the data of a dead or pending message as it is shown.
 * @param {ListedMessage} message
 */
export function payload({ raw, data_base64: base64 }) {
  if (raw === undefined) return "deleted";
  if (base64 !== undefined) return `Bytes in base64: ${shorten(raw, mostCharacters)}`;
  return shorten(raw.length > 60 ? indent(raw) : raw, mostCharacters);
}
