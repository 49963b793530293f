import { field, openDialog, verbatim } from "../ui/dialog.js";
import { h } from "../ui/dom.js";

/** @import { PublishResult, Tidegate } from "../sdk.js" */

const timeoutMs = 10_000;

/**
 * Returns a subject that the pattern matches.
 * @param {string} pattern
 */
export const exampleSubject = (pattern) => pattern.replace(/^\/?/, "/").replace(/\*+/g, "hello");

/**
 * @param {Tidegate} client
 * @param {string} suggested The subject to start with.
 * @param {(result: PublishResult) => void} published
 */
export function askToPublish(client, suggested, published) {
  const subject = h("input", { value: suggested, required: "", ...verbatim });
  const data = h("textarea", { rows: 5, required: "", placeholder: '{"temperature": 21.5}', ...verbatim });
  const qos = h("select", {}, h("option", { value: "guaranteed" }, "Guaranteed: kept in history"), h("option", { value: "standard" }, "Standard: at most once"));
  const retained = h("select", {}, h("option", { value: "yes" }, "Becomes the latest value"), h("option", { value: "no" }, "Leaves it as it is"));

  async function submit() {
    const options = /** @type {const} */ ({ qos: qos.value === "standard" ? "standard" : "guaranteed", retained: retained.value === "yes", raw: true, timeoutMs });
    published(await client.publish(subject.value, toJSON(data.value), options));
  }
  openDialog(
    { title: "Publish a message", action: "Publish", submit },
    field("Subject", subject),
    field("Data, as JSON or text", data),
    h("div", { class: "pair" }, field("QoS", qos), field("Snapshot", retained)),
  );
}

/**
 * Reads text as the server reads `curl -d`: JSON as it is, digit for digit, and anything else as a string.
 * @param {string} text
 */
function toJSON(text) {
  try {
    JSON.parse(text);
    return text;
  } catch (cause) {
    if (/^\s*[{[]/.test(text)) throw new Error(`the data starts like JSON but is not: ${/** @type {Error} */ (cause).message}`, { cause });
    return JSON.stringify(text);
  }
}
