// Chromium, driven over its own protocol.

import { chromium } from "playwright-core";

export const programs = ["chromium", "chromium-browser", "google-chrome"];

export function launch(executablePath) {
  const args = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({ executablePath, args });
}

export function watchErrors(page, { logged, thrown }) {
  page.on("pageerror", (error) => thrown.push(error));
  page.on("console", (entry) => entry.type() === "error" && logged.push(entry.text()));
}
