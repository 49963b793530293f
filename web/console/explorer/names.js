const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Names in the order that people expect. A few new ones cost a few comparisons, however long the list is. */
export class SortedNames {
  /** @type {readonly string[]} Replaced by each change, never changed in place. */
  list = [];
  /** @type {Set<string>} */
  #listed = new Set();

  /**
   * Lists those of `changed` that `present` has, and drops the others.
   * @param {ReadonlySet<string>} changed
   * @param {{ has(name: string): boolean }} present
   */
  update(changed, present) {
    const added = [];
    let dropped = false;
    for (const name of changed) {
      if (!present.has(name)) {
        dropped = this.#listed.delete(name) || dropped;
      } else if (!this.#listed.has(name)) {
        this.#listed.add(name);
        added.push(name);
      }
    }
    if (dropped) this.list = this.list.filter((name) => this.#listed.has(name));
    if (added.length > 0) this.list = merge(this.list, added.sort(byName));
  }
}

/**
 * Merges two sorted lists.
 * @param {readonly string[]} many
 * @param {readonly string[]} few
 */
function merge(many, few) {
  const merged = [];
  let next = 0;
  for (const name of few) {
    let [low, high] = [next, many.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (byName(many[middle], name) <= 0) low = middle + 1;
      else high = middle;
    }
    while (next < low) merged.push(many[next++]);
    merged.push(name);
  }
  return merged.concat(many.slice(next));
}
