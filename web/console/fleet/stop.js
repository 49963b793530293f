import { Progress, reportLink } from "../deliveries/progress.js";
import { h, setText } from "../ui/dom.js";
import { explain } from "../ui/state.js";

/** @import { PageContext } from "../pages.js" */

const commands = "/demo/commands";

/** Sends the fleet a command, and follows who has carried it out. */
export class StopPanel {
  #context;
  /** Ends the following of the last command. */
  #following = new AbortController();
  #outcome = h("div", { class: "outcome" }, h("p", { class: "muted" }, "Each van has a queue of its own. Stop them all, and see which one has not answered."));
  element = h(
    "section",
    { class: "card commands", "aria-label": "Commands" },
    h("button", { class: "button primary danger", onclick: () => this.#send("stop", "drive") }, "Stop the fleet"),
    h("button", { class: "button", onclick: () => this.#send("drive", "stop") }, "Drive on"),
    this.#outcome,
  );

  /** @param {PageContext} context */
  constructor(context) {
    this.#context = context;
  }

  /**
   * @param {string} command
   * @param {string} opposite
   */
  async #send(command, opposite) {
    this.#following.abort();
    this.#following = new AbortController();
    const signal = AbortSignal.any([this.#context.signal, this.#following.signal]);
    const { client } = this.#context;
    const note = h("p", { class: "muted" }, "Sending…");
    this.#outcome.replaceChildren(note);
    try {
      const { seq = 0 } = await client.publish(`${commands}/${command}`, true, { qos: "guaranteed", supersedes: [`${commands}/${opposite}`], timeoutMs: 10_000, signal });
      const progress = new Progress();
      this.#outcome.replaceChildren(progress.element, note, reportLink(seq));
      for await (const { counts, deliveries } of client.followDeliveries(seq, { state: "pending", limit: 1, signal })) {
        progress.show(counts);
        setText(note, deliveries.length ? `Waiting for ${deliveries[0].consumer}${counts.pending > 1 ? " and others" : ""}` : "");
      }
    } catch (error) {
      if (!signal.aborted) this.#outcome.replaceChildren(h("p", { class: "notice", role: "alert", "data-tone": "danger" }, explain(error)));
    }
  }
}
