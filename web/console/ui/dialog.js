import { h } from "./dom.js";
import { explain } from "./state.js";

/** @import { Child } from "./dom.js" */

/**
 * Opens a form over the page. It closes once `submit` succeeds; a failure is shown, and what was typed stays.
 * @param {{ title: string, action: string, submit: () => void | Promise<void>, dangerous?: boolean }} options
 * @param {...Child} fields
 */
export function openDialog({ title, action, submit, dangerous }, ...fields) {
  const problem = h("p", { class: "notice", role: "alert", "data-tone": "danger" });
  const confirm = h("button", { class: `button primary ${dangerous ? "danger" : ""}` }, action);
  const cancel = h("button", { class: "button", type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h("form", { onsubmit }, h("h2", {}, title), ...fields, problem, h("div", { class: "actions" }, cancel, confirm));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true"; // unlike `disabled`, this keeps the focus
    problem.textContent = "";
    try {
      await submit();
      dialog.close();
    } catch (error) {
      problem.textContent = explain(error);
      if (!dialog.open) show(); // it was dismissed while waiting
    } finally {
      confirm.ariaDisabled = null;
    }
  }

  function show() {
    document.body.append(dialog);
    dialog.showModal();
  }
  show();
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
