// Keeps a click from acting on a control that it was not aimed at. It covers every button, link and row of every page.

/** @typedef {{ x: number, y: number }} Spot */
/** @typedef {Map<unknown, { box: Box, floats: boolean }>} Layout Where each control within reach is, by what it stands for. */
/** @typedef {{ left: number, right: number, top: number, bottom: number }} Box */
/** @typedef {{ time: number, before: Layout, pointer: Spot | undefined, moved: boolean }} Moment A click, or a move of some control. */

const controls = "button, a, .body > [role=row], .receipt";

/** How long it takes to see a change and hold back a click. It is also the usual limit of a double click. */
const reactionMs = 500;
const longestPressMs = 3000;

/** How far a hand strays while it means one spot. */
const strayPx = 24;

/** @type {WeakMap<Element, unknown>} */
const items = new WeakMap();

/**
 * Declares what an element that is used again, such as a table's row, stands for now.
 * @param {Element} element
 * @param {unknown} item
 */
export const standFor = (element, item) => void items.set(element, item);

/** @param {Element} element */
const meaningOf = (element) => items.get(element) ?? element;

/** From now on, drops each click whose control has only just come under the pointer. The keyboard is left alone. */
export function guardClicks() {
  let layout = measure();
  /** @type {Moment[]} */
  let moments = [];
  /** @type {Spot | undefined} */
  let mouse;
  let press = { time: 0, hovers: true };

  /** @param {Moment} moment */
  function remember(moment) {
    moments = [...moments.filter(({ time }) => time > moment.time - longestPressMs), moment];
  }

  function notice() {
    const before = layout;
    layout = measure();
    if (differ(before, layout)) remember({ time: performance.now(), before, pointer: mouse, moved: true });
  }

  /** @param {PointerEvent} move */
  function follow({ pointerType, x, y }) {
    mouse = pointerType === "touch" ? undefined : { x, y };
    for (const moment of moments) {
      // A mouse that has left a spot comes back to it with a new aim.
      if (mouse && moment.pointer && !near(moment.pointer, mouse)) moment.pointer = undefined;
    }
  }

  /** @param {MouseEvent} click */
  function judge(click) {
    if (click.detail === 0) return;
    const control = click.target instanceof Element ? click.target.closest(controls) : null;
    const spot = { x: click.clientX, y: click.clientY };
    const recent = moments.filter(({ time }) => time > press.time - reactionMs);
    if (control && recent.some((moment) => misleads(moment, control, spot, press.hovers))) {
      click.preventDefault();
      click.stopPropagation();
    } else {
      remember({ time: performance.now(), before: measure(), pointer: spot, moved: false });
    }
  }

  const early = { capture: true, passive: true };
  new MutationObserver(notice).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden", "open"] });
  for (const type of ["scroll", "resize"]) addEventListener(type, () => (layout = measure()), early); // the reader's own doing
  addEventListener("pointermove", follow, early);
  addEventListener("pointerdown", ({ pointerType }) => (press = { time: performance.now(), hovers: pointerType !== "touch" }), early);
  addEventListener("click", judge, { capture: true });
}

/**
 * Reports whether a click at `spot` was aimed by what the page showed before `moment`, and would now hit something else.
 * @param {Moment} moment
 * @param {Element} control
 * @param {Spot} spot
 * @param {boolean} hovers A finger does not, so it may have been aimed anywhere.
 */
function misleads({ before, pointer, moved }, control, spot, hovers) {
  const there = [...before].filter(([, { box }]) => covers(box, spot));
  const onTop = there.some(([, { floats }]) => floats) ? there.filter(([, { floats }]) => floats) : there;
  if (onTop.some(([meaning]) => meaning === meaningOf(control))) return false;
  if (pointer && near(pointer, spot)) return true;
  // A dialog opens only when it is asked for, so what it covers was not the aim.
  return moved && !hovers && onTop.some(([, { floats }]) => floats || !control.closest("dialog"));
}

function measure() {
  /** @type {Layout} */
  const layout = new Map();
  for (const control of (document.querySelector("dialog[open]") ?? document).querySelectorAll(controls)) {
    const { left, right, top, bottom } = control.getBoundingClientRect();
    const list = control.closest(".table, .letters")?.getBoundingClientRect() ?? { top, bottom };
    const box = { left, right, top: Math.max(top, list.top), bottom: Math.min(bottom, list.bottom) };
    if (box.top < box.bottom) layout.set(meaningOf(control), { box, floats: !!control.closest("dialog, .receipt") });
  }
  return layout;
}

/**
 * @param {Layout} a
 * @param {Layout} b
 */
function differ(a, b) {
  return a.size !== b.size || [...a].some(([meaning, { box }]) => b.get(meaning)?.box.top !== box.top || b.get(meaning)?.box.left !== box.left);
}

/**
 * @param {Spot} a
 * @param {Spot} b
 */
const near = (a, b) => Math.hypot(a.x - b.x, a.y - b.y) <= strayPx;

/**
 * A click's coordinates are rounded, and a box's are not.
 * @param {Box} box
 * @param {Spot} spot
 */
const covers = ({ left, right, top, bottom }, { x, y }) => x >= left - 1 && x <= right + 1 && y >= top - 1 && y <= bottom + 1;
