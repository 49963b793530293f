/** Browsers cut an element off at about twice this height. */
const tallestPx = 8_000_000;

/** A scroll goes on while it takes two steps in this time. One alone is a jump. */
const restMs = 100;

/** The scroll position in a list of any height. In one that is too tall for a browser, a pixel of scrolling passes several. */
export class Scroller {
  #element;
  #body;
  #height = 0;
  /** The last `scrollTop` that is not news of the reader's scrolling. */
  #known = 0;
  /** When the last two steps were. */
  #steps = [-Infinity, -Infinity];

  /**
   * @param {HTMLElement} element What scrolls.
   * @param {HTMLElement} body The list in it.
   */
  constructor(element, body) {
    this.#element = element;
    this.#body = body;
    element.addEventListener("scroll", () => this.#notice());
  }

  /** How far down the list the reader is. */
  get top() {
    return this.#element.scrollTop * this.#scale();
  }

  set top(px) {
    this.#element.scrollTop = px / this.#scale();
    this.#known = this.#element.scrollTop;
  }

  /** What to take from a place in the list to get its place in the body. */
  get lead() {
    return Math.round(this.top - this.#element.scrollTop);
  }

  /** Whether the reader is scrolling, which setting `top` would interrupt. */
  get moving() {
    this.#notice();
    return performance.now() - this.#steps[0] < restMs;
  }

  /** @param {number} px */
  resize(px) {
    this.#height = px;
    this.#body.style.height = `${Math.min(px, tallestPx)}px`;
  }

  #notice() {
    if (this.#element.scrollTop !== this.#known) this.#steps = [this.#steps[1], performance.now()];
    this.#known = this.#element.scrollTop;
  }

  #scale() {
    if (this.#height <= tallestPx) return 1;
    return 1 + (this.#height - tallestPx) / Math.max(1, this.#element.scrollHeight - this.#element.clientHeight);
  }
}
