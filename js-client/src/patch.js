/** @import { MessageFrame } from "./frames.js" */
/** @import { Message, Value } from "./message.js" */
import { toMessage } from "./message.js";
import { toBytes } from "./subject.js";

/** @typedef {(number | string)[]} Patch A positive number copies so many bytes, a negative one skips them, and a string is inserted. */

// By default a decoder drops U+FEFF from the start of each piece.
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * Returns the message of a view's frame, or nothing if it has a patch that does not fit.
 * @param {MessageFrame} frame
 * @param {string} text
 * @param {Value | undefined} base What the view holds for its subject.
 * @returns {Message | undefined}
 */
export function decodeMessage({ patch, ...fields }, text, base) {
  // A slice keeps alive the string that it was cut from, here all the frames that came together. This copies it.
  if (!patch) return toMessage(fields, ` ${text}`);
  if (!base) return;
  try {
    fields.raw = applyPatch(base.raw, patch);
    fields.data = JSON.parse(fields.raw);
  } catch {
    return;
  }
  return toMessage(fields);
}

/**
 * @param {string} base
 * @param {Patch} patch
 */
function applyPatch(base, patch) {
  const bytes = toBytes(base);
  let text = "";
  let at = 0;
  for (const item of patch) {
    if (typeof item === "string") {
      text += item;
    } else {
      if (item > 0) text += decoder.decode(bytes.subarray(at, at + item));
      at += Math.abs(item);
    }
  }
  return text + decoder.decode(bytes.subarray(at));
}
