import assert from "node:assert/strict";
import { test } from "node:test";

import { SortedNames } from "../console/explorer/names.js";

test("names stay in numeric order as they come, go and return", () => {
  const names = new SortedNames();
  const present = new Set();
  for (let round = 1; round <= 200; round++) {
    const changed = new Set(Array.from({ length: round % 23 }, (_, i) => `/s/${(round * 37 + i * 101) % 150}`));
    for (const name of changed) {
      if (round % 3) present.add(name);
      else present.delete(name);
    }
    names.update(changed, present);
    assert.deepEqual(names.list, [...present].sort((a, b) => a.slice(3) - b.slice(3)));
  }
});
