import { remembered } from "./storage.js";
import { h, setAttribute } from "./ui/dom.js";
import { icon } from "./ui/icons.js";

/** Makes the button that overrides the system's choice of light or dark, or returns to it. */
export function themeButton() {
  const override = remembered("localStorage", "theme");
  const apply = () => setAttribute(document.documentElement, "data-theme", override.get() || undefined);
  apply();

  function onclick() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (override.get() || system) === "dark" ? "light" : "dark";
    override.set(next === system ? "" : next);
    apply();
  }
  const label = "Switch between light and dark";
  return h("button", { class: "button bare", "aria-label": label, title: label, onclick }, icon("theme"));
}
