import { h } from "./dom.js";
import { explain } from "./state.js";

/** @import { Child } from "./dom.js" */

/**
 * Opens a form over the page. It closes once `submit` succeeds; a failure is shown, and what was typed stays.
 * Cancel, Escape and going to another address abort the signal, and `submit` must then stop and tell what is left undone.
 * @param {{ title: string, action: string, submit: (signal: AbortSignal) => void | Promise<void>, dangerous?: boolean }} options
 * @param {...Child} fields
 */
export function openDialog({ title, action, submit, dangerous }, ...fields) {
  const lifetime = new AbortController();
  const problem = h("p", { class: "notice", role: "alert", "data-tone": "danger" });
  const confirm = h("button", { class: `button primary ${dangerous ? "danger" : ""}` }, action);
  const cancel = h("button", { class: "button", type: "button", onclick: close }, "Cancel");
  // The problem comes last, where it moves no button.
  const form = h("form", { onsubmit }, h("h2", {}, title), ...fields, h("div", { class: "actions" }, cancel, confirm), problem);
  const dialog = h("dialog", { "aria-label": title, oncancel: close, onclose: close }, form);

  function close() {
    lifetime.abort();
    dialog.close();
    dialog.remove();
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true"; // unlike `disabled`, this keeps the focus
    problem.textContent = "";
    try {
      await submit(lifetime.signal);
      close();
    } catch (error) {
      problem.textContent = explain(error);
      problem.scrollIntoView({ block: "nearest" });
    } finally {
      confirm.ariaDisabled = null;
    }
  }

  addEventListener("hashchange", close, { signal: lifetime.signal });
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  control.ariaLabel = label; // or a control's own content would be read as part of its name
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/** Attributes that keep a browser from correcting or remembering what is typed. */
export const verbatim = { autocomplete: "off", autocapitalize: "off", autocorrect: "off", spellcheck: false };
