import { remembered } from "./storage.js";
import { field, openDialog, verbatim } from "./ui/dialog.js";
import { h } from "./ui/dom.js";

/**
 * The token ends with the tab's session. It goes only to the console's own server, inside the
 * WebSocket or in an admin page's `Authorization` header, and never into a URL.
 */
export const token = remembered("sessionStorage", "token");

/** @param {() => void} changed */
export function askForToken(changed) {
  const input = h("input", { type: "password", placeholder: "eyJhbGciOi…", ...verbatim });
  input.value = token.get();
  function submit() {
    token.set(input.value.trim().replace(/^Bearer\s+/i, ""));
    changed();
  }
  openDialog(
    { title: "Use a token", action: "Connect", submit },
    h("p", { class: "muted" }, "A token says which subjects you may watch and publish to. To make one, run this beside the server:"),
    h("pre", { class: "code" }, "tidegate token --user me --subscribe '/**' --publish '/**'"),
    field("Token", input),
    h("p", { class: "muted" }, "It is kept until this tab closes. Leave the field empty to go on without one."),
  );
  input.select();
}

/**
 * Makes the button that a denial offers.
 * @param {() => void} onclick
 */
export function tokenRemedy(onclick) {
  return h("button", { class: "button primary", onclick }, token.get() ? "Use another token" : "Use a token");
}
