// A toy that stands where a language model would. It reads nothing, and makes its replies up.

/** @import { Tidegate } from "./tidegate.js" */
import { randomInt, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const ADVICE = ["wait for the tide to turn", "ask the harbour master", "put the kettle on first", "count the gulls and try again"];
const WORD_MS = 100;

/**
 * Puts a reply into a room, and resolves once it has begun. It lies below the asker's id, and so is erased with them.
 * @param {Tidegate} tidegate
 * @param {string} room
 * @param {string} asker
 */
export async function reply(tidegate, room, asker) {
  const id = randomUUID();
  const subject = `/rooms/${room}/${asker}/replies/${id}`;
  const seq = await tidegate.publish([{ subject, data: "" }, { subject: `/rooms/${room}/${asker}/messages`, data: { reply: id } }], "bot");
  stream(tidegate, subject, seq).catch((error) => error.cause === "conflict" || console.error(error));
}

/** @param {Tidegate} tidegate @param {string} subject @param {number} seq */
async function stream(tidegate, subject, seq) {
  const text = `I am a toy, and I make this up one word at a time. Reload now, and none will be missing. My advice: ${ADVICE[randomInt(ADVICE.length)]}.`;
  const words = text.split(/(?= )/);
  for (const [index, word] of words.entries()) {
    await sleep(WORD_MS);
    const headers = index === words.length - 1 ? { done: "true" } : undefined;
    // If the text has been erased meanwhile, if_seq makes this a conflict, and not the start of a new text.
    seq = await tidegate.publish([{ subject, data: word, append: true, if_seq: seq, headers }], "bot");
  }
}
