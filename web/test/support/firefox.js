// Mozilla's own Firefox, driven over WebDriver BiDi, and what makes up for the gaps in Playwright's side of that.
//
// playwright-core stays at 1.64: later ones open no page without emulation.setMediaFeaturesOverride, which Firefox 157 lacks.

import { firefox } from "playwright-core";

export const programs = ["firefox", "firefox-esr"];

// Playwright itself turns off updates, health reports and Safe Browsing.
const noBackgroundRequests = {
  "app.normandy.enabled": false,
  "browser.region.network.url": "",
  "browser.topsites.contile.enabled": false,
  "dom.push.connection.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "network.captive-portal-service.enabled": false,
  "network.trr.mode": 5, // no DNS over HTTPS
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "toolkit.telemetry.unified": false,
};

// Playwright relaxes these, and the tests are about what a user's Firefox does.
const usualProtections = {
  "browser.contentblocking.features.standard": "-tp,tpPrivate,cookieBehavior5,-cm,-fp",
  "network.cookie.cookieBehavior": 5, // another site's cookies are kept apart for each site that embeds it
  "security.fileuri.strict_origin_policy": true,
};

/** Now and then Firefox drops its driver's connection as it starts, before it has any page. It is then started once more. */
export function launch(executablePath, colorScheme) {
  return start(executablePath, colorScheme).catch(() => start(executablePath, colorScheme));
}

function start(executablePath, colorScheme) {
  return firefox.launch({
    channel: "moz-firefox",
    executablePath,
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" }, // without which services.settings.server is ignored
    firefoxUserPrefs: {
      ...noBackgroundRequests,
      ...usualProtections,
      "ui.systemUsesDarkTheme": colorScheme === "dark" ? 1 : 0, // a context's colorScheme has no effect
      "ui.useOverlayScrollbars": 1, // which take no room, as on a phone and in headless Chromium
    },
  });
}

/** Firefox reports what failed to load, or was blocked, as it does an uncaught error. Only these words tell them apart. */
const browserNotice = /^(Firefox can’t establish a connection|The connection to \S+ was interrupted|Cross-Origin Request Blocked|Loading module from|Content-Security-Policy)/;

export function watchErrors(page, { logged, thrown }) {
  page.on("pageerror", (error) => {
    const text = error.name ? `${error.name}: ${error.message}` : error.message;
    if (browserNotice.test(text)) logged.push(text);
    else thrown.push(error);
  });
  page.on("console", (entry) => entry.type() === "error" && logged.push(entry.text()));
}

/** Makes up for what this driver cannot do. */
export async function adapt(page) {
  // Its taps do nothing, so Firefox gets a click in the same place. Only Chromium is tested with touch.
  const locator = Object.getPrototypeOf(page.locator("html"));
  locator.tap = locator.click;
  page.touchscreen.tap = (x, y) => page.mouse.click(x, y);

  // It waits for a load event, which a step within one document never has.
  page.goBack = () => page.evaluate(() => history.back());

  // It gives only the class of a logged Error, not the message.
  await page.addInitScript(() => {
    const { error } = console;
    console.error = (...values) => error(...values.map((value) => (value instanceof Error ? String(value) : value)));
  });
}
