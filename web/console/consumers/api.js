import { ask } from "../admin/ask.js";
import { dataTexts } from "../ui/json.js";
import { pageBefore } from "../admin/prefix.js";

/** @import { Answer } from "../admin/ask.js" */
/** @import { WireMessage } from "../sdk.js" */

/**
 * @typedef {object} Consumer
 * @property {string} name
 * @property {string} [template]
 * @property {string} [subject] Its one pattern, unless it has `subjects`.
 * @property {string[]} [subjects]
 * @property {"refuse" | "drop" | "end"} [when_full] With end, it is the queue of an MQTT session or share group.
 * @property {string} [warning] Why it gets nothing.
 * @property {number} workers
 * @property {number} pending
 * @property {number} delayed Those of the pending that are not due yet.
 * @property {number} oldest_age_ms
 * @property {number} in_flight
 * @property {number} acked
 * @property {number} cancelled
 * @property {number} dropped
 * @property {number} dead_letters
 * @property {string} [mark] Stands for the dead letters that are counted. A cluster that is being upgraded has none.
 * @property {{ name: string }} [bridge]
 * @property {{ state: string, last_error?: string }} [breaker] Set if it has a sink.
 */

/** @typedef {{ consumers: Consumer[], next_page: string | null }} ConsumerPage */

/** @typedef {WireMessage & { seq: number }} ListedMessage Its `raw` is the data as it was published. */

/**
 * @typedef {object} Pending
 * @property {ListedMessage} message
 * @property {string} message_id
 * @property {string} state
 * @property {number} attempts
 * @property {number} [until] When its wait ends.
 * @property {string} [error]
 */

/** @typedef {{ pending: Pending[], next_page: string | null }} PendingPage */

/**
 * @typedef {object} DeadLetter
 * @property {ListedMessage} message
 * @property {string} message_id
 * @property {number} attempts
 * @property {string} reason
 * @property {string} error
 * @property {number} time
 */

/** @typedef {{ consumer: Consumer, letters: DeadLetter[], next: string | null }} Inspection */
/** @typedef {"redrive" | "purge"} Action */
/** @typedef {{ seqs?: number[], mark?: string }} Selection Without seqs, it is all that the mark stands for. */

const consumersPerPage = 1000;
export const lettersPerPage = 50;
const pendingPerPage = 50;

/** @param {string} name */
const pathOf = (name) => `v1/consumers/${encodeURIComponent(name)}`;

/**
 * Returns one page of the list, by name.
 * @param {string} page
 * @param {string} prefix Only names that begin with it are listed.
 * @param {AbortSignal} signal
 * @returns {Promise<Answer<ConsumerPage>>}
 */
export async function listConsumers(page, prefix, signal) {
  /** @type {Answer<ConsumerPage>} */
  const answer = await ask(`v1/consumers?${new URLSearchParams({ page: page || pageBefore(prefix), limit: String(consumersPerPage) })}`, { expects: "consumers", signal });
  if (answer.kind !== "answered") return answer;
  const { consumers, next_page: next } = answer.body;
  return { ...answer, body: { consumers: consumers.filter(({ name }) => name.startsWith(prefix)), next_page: next?.startsWith(prefix) ? next : null } };
}

/**
 * Returns a consumer with one page of its dead letters.
 * @param {string} name
 * @param {string} page
 * @param {AbortSignal} signal
 * @returns {Promise<Answer<Inspection>>}
 */
export async function inspect(name, page, signal) {
  /** @type {Answer<{ dead_letters: DeadLetter[], next_page: string | null }>} */
  const answer = await ask(`${pathOf(name)}/dead-letters?${new URLSearchParams({ page, limit: String(lettersPerPage) })}`, { expects: "dead_letters", signal });
  if (answer.kind !== "answered") return answer;
  /** @type {Answer<Consumer>} Second, so that its mark covers the letters. */
  const consumer = await ask(pathOf(name), { expects: "pending", signal });
  if (consumer.kind !== "answered") return consumer;

  const { dead_letters: letters, next_page: next } = answer.body;
  addRaw(letters, answer.text);
  return { ...answer, body: { consumer: consumer.body, letters, next } };
}

/**
 * Returns one page of the messages that a consumer has not settled.
 * @param {string} name
 * @param {string} page
 * @param {AbortSignal} signal
 */
export async function listPending(name, page, signal) {
  /** @type {Answer<PendingPage>} */
  const answer = await ask(`${pathOf(name)}/pending?${new URLSearchParams({ page, limit: String(pendingPerPage) })}`, { expects: "pending", signal });
  if (answer.kind === "answered") addRaw(answer.body.pending, answer.text);
  return answer;
}

/**
 * @param {{ message: ListedMessage }[]} list
 * @param {string} json The answer that it was parsed from.
 */
function addRaw(list, json) {
  const texts = dataTexts(json, 4);
  for (const { message } of list) message.raw = "data" in message ? texts.next().value : message.data_base64;
}

/**
 * Redrives or purges dead letters, and returns how many.
 * @param {string} name
 * @param {Action} action
 * @param {Selection} selection
 * @param {AbortSignal} [signal]
 * @throws An error to show.
 */
export async function revisit(name, action, selection, signal) {
  const [method, path, expects] = action === "redrive" ? ["POST", "dead-letters/redrive", "redriven"] : ["DELETE", "dead-letters", "purged"];
  /** @type {Answer<Record<string, number>>} */
  const answer = await ask(`${pathOf(name)}/${path}`, { method, body: selection, expects, signal, patienceMs: 60_000 });
  if (answer.kind === "answered") return answer.body[expects];
  if (signal?.aborted) throw new Error(`the ${action} was cancelled on its way, so some or all of it may have happened`);
  throw new Error(answer.kind === "offline" ? `the server gave no answer, so the ${action} may or may not have happened` : answer.message);
}

/**
 * Lets a webhook that has been stopped deliver again.
 * @param {string} name
 * @throws An error to show.
 */
export async function resume(name) {
  const answer = await ask(`${pathOf(name)}/resume`, { method: "POST", expects: "pending" });
  if (answer.kind !== "answered") throw new Error(answer.kind === "offline" ? "the server gave no answer; try again when it is back" : answer.message);
}
