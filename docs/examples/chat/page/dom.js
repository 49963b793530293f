// What a framework would do. Users' text reaches the page only through `write`, so it is never read as HTML.

/** @param {string} selector @param {ParentNode} [parent] */
export const find = (selector, parent = document) => /** @type {HTMLElement} */ (parent.querySelector(selector));

/** @param {string} selector */
export const input = (selector) => /** @type {HTMLInputElement} */ (find(selector));

/** Leaves the same text alone, and with it the user's selection. @param {HTMLElement} element @param {string} text */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {unknown} error */
export function report(error) {
  write(find("#notice"), error instanceof Error ? error.message : String(error));
}

/**
 * Handles a user's action, and shows its failure.
 * @param {string} selector
 * @param {"click" | "submit"} type
 * @param {(event: Event) => unknown} action
 */
export function on(selector, type, action) {
  find(selector).addEventListener(type, async (event) => {
    event.preventDefault();
    report("");
    try {
      await action(event);
    } catch (error) {
      report(error);
    }
  });
}

/**
 * Gives a list one copy of a template for each item. Those that stay keep their element, and so the focus.
 * @template {{ id: string }} T
 * @param {string} selector
 * @param {string} template
 * @param {T[]} items
 * @param {(element: HTMLElement, item: T) => void} fill
 */
export function drawList(selector, template, items, fill) {
  const list = find(selector);
  const blank = find("li", /** @type {HTMLTemplateElement} */ (find(template)).content);
  const wanted = new Set(items.map(({ id }) => id));
  const kept = new Map([...list.querySelectorAll("li")].map((element) => [String(element.dataset.id), element]));
  for (const [id, element] of kept) if (!wanted.has(id)) element.remove();

  let next = list.firstElementChild;
  for (const item of items) {
    const element = kept.get(item.id) ?? document.importNode(blank, true);
    element.dataset.id = item.id;
    fill(element, item);
    if (element === next) next = next.nextElementSibling;
    else list.insertBefore(element, next);
  }
}
