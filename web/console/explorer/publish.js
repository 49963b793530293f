import { reportLink } from "../deliveries/progress.js";
import { connect, TidegateError } from "../sdk.js";
import { token } from "../token.js";
import { field, openDialog, verbatim } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { trim } from "../ui/format.js";

/** @import { Receipt } from "../ui/receipt.js" */
/** @typedef {{ subject: string, json: string, qos: "standard" | "guaranteed", retained: boolean, supersedes?: string[] }} Draft */

const timeoutMs = 10_000;

/** @type {Map<string, string>} The idempotency key of each draft that has had no answer, so that sending it again stores it once. */
const keys = new Map();

/**
 * Returns a subject that the pattern matches.
 * @param {string} pattern
 */
export const exampleSubject = (pattern) => pattern.replace(/^\/?/, "/").replace(/\*+/g, "hello");

/**
 * @param {string} suggested The subject to start with.
 * @param {Receipt} receipt
 */
export function askToPublish(suggested, receipt) {
  const subject = h("input", { value: suggested, required: "", ...verbatim });
  const data = h("textarea", { rows: 4, required: "", placeholder: '{"temperature": 21.5}', ...verbatim });
  const qos = h("select", {}, h("option", { value: "guaranteed" }, "Guaranteed: kept in history"), h("option", { value: "standard" }, "Standard: at most once"));
  const retained = h("select", {}, h("option", { value: "yes" }, "Becomes the latest value"), h("option", { value: "no" }, "Leaves it as it is"));
  const supersedes = h("textarea", { rows: 2, placeholder: "/fleet/van/*/drive", ...verbatim });
  const asText = h("input", { type: "checkbox" });

  /** @param {AbortSignal} signal */
  function submit(signal) {
    subject.value = trim(subject.value);
    const json = asText.checked ? JSON.stringify(data.value) : toJSON(data.value);
    const patterns = supersedes.value.split("\n").map(trim).filter(Boolean);
    const options = { retained: retained.value === "yes", supersedes: patterns.length ? patterns : undefined };
    return send({ subject: subject.value, json, qos: qos.value === "standard" ? "standard" : "guaranteed", ...options }, signal, receipt);
  }
  openDialog(
    { title: "Publish a message", action: "Publish", submit },
    field("Subject", subject),
    field("Data, as JSON or text", data),
    h("label", { class: "check" }, asText, "Send as text, even if it looks like JSON"),
    h("div", { class: "pair" }, field("QoS", qos), field("Snapshot", retained)),
    field("Supersedes: patterns to cancel, one on a line", supersedes),
  );
}

/**
 * Publishes on a connection of its own. Nothing is sent before the server has answered on it, or after it is closed.
 * @param {Draft} draft
 * @param {AbortSignal} signal
 * @param {Receipt} receipt
 */
async function send(draft, signal, receipt) {
  const { subject, json, ...options } = draft;
  const content = JSON.stringify(draft);
  const key = keys.get(content) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  const client = connect(token.get());
  client.watch(({ state }) => state === "open" && keys.set(content, key));
  signal.addEventListener("abort", () => client.close());
  try {
    const result = await client.publish(subject, json, { ...options, raw: true, idempotency_key: key, timeoutMs });
    keys.delete(content);
    const news = `Published to ${result.subject} ${result.seq ? `with seq ${result.seq}` : "as standard"}.${result.duplicate ? " The earlier try had arrived." : ""}`;
    receipt.tell("good", news, result.seq ? reportLink(result.seq) : undefined);
  } catch (error) {
    const outcome = keys.has(content) ? "it may have arrived, and publishing it again will not store it twice" : "nothing was sent";
    if (signal.aborted) return receipt.tell("warning", `Cancelled: ${outcome}.`);
    const unanswered = error instanceof TidegateError && ["timeout", "disconnected"].includes(error.code);
    throw unanswered ? new Error(`the server gave no answer: ${outcome}`, { cause: error }) : error;
  } finally {
    client.close();
  }
}

/** The start of a log's line, such as `[INFO] started`, which nobody means as a list. */
const tagged = /^\s*\[[^[\]{}",]*\]\s*[^\s,\]]/;

/**
 * Takes JSON as it is, digit for digit, and text as a string. What looks like a slip in JSON is refused.
 * @param {string} text
 */
function toJSON(text) {
  try {
    JSON.parse(text);
    return text;
  } catch (cause) {
    if (!/^\s*[{[]/.test(text) || tagged.test(text)) return JSON.stringify(text);
    throw new Error(`the data starts like JSON but is not: ${/** @type {Error} */ (cause).message}. Correct it, or tick "Send as text"`, { cause });
  }
}
