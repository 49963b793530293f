import { h, setText } from "./dom.js";

/** @typedef {{ subject: string, from?: string, headers?: Record<string, string>, append?: boolean }} Envelope */

/** What came with a message's data: its sender, its headers, and whether it is a piece of a text. */
export class EnvelopeView {
  element = h("div", { class: "envelope mono muted", tabindex: 0, role: "group", "aria-label": "Envelope" });

  /** @param {Envelope} [message] */
  constructor(message) {
    this.show(message);
  }

  /** @param {Envelope | undefined} message */
  show(message) {
    // In quotes, so that no name or value can pass for another line.
    const quote = JSON.stringify;
    const lines = Object.entries(message?.headers ?? {}).map(([name, value]) => `Header ${quote(name)}: ${quote(value)}`);
    if (message?.from) lines.unshift(`From ${quote(message.from)}`);
    if (message?.append) lines.push("Added to the subject's text");
    setText(this.element, lines.join("\n"));
    this.element.hidden = lines.length === 0;
  }
}
