// The console, as its user reads and works it.

export const connectionStatus = (page) => page.getByRole("status", { name: "Connection status" }).textContent();

export const table = (page, name = "Latest values") => page.getByRole("grid", { name });

/** Returns the text of the cells of each row that has elements. */
export function rows(page, name) {
  const read = (found) => found.slice(1).map((row) => [...row.children].map((cell) => cell.textContent));
  return table(page, name).locator("[role=row]").evaluateAll(read);
}

/** Returns the subject and value of each row. */
export const values = async (page) => (await rows(page)).map((cells) => cells.slice(0, 2));

export const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();

export async function giveToken(page, token) {
  await page.getByRole("button", { name: "Token", exact: true }).click();
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.getByRole("button", { name: "Connect", exact: true }).click();
}

export async function watch(page, pattern) {
  await page.getByLabel("Pattern").fill(pattern);
  await page.getByRole("button", { name: "Watch" }).click();
}

/** Fills in the publish form, which it opens if need be, and sends it. */
export async function publish(page, subject, data, qos = "guaranteed") {
  const form = page.getByRole("dialog");
  if (!(await form.isVisible())) await page.getByRole("button", { name: "Publish" }).click();
  await form.getByLabel("Subject").fill(subject);
  await form.getByLabel("Data").fill(data);
  await form.getByLabel("QoS").selectOption(qos);
  await form.getByRole("button", { name: "Publish" }).click();
}

/** Reports whether the page and each of its cards fit without scrolling sideways or being cut. */
export function fitsWidth(page) {
  return page.locator("html, .card").evaluateAll((found) => found.every((element) => element.scrollWidth <= element.clientWidth));
}
