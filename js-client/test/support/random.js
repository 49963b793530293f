import { createHash } from "node:crypto";

/** Returns choices that are the same for the same seed. */
export function seeded(seed) {
  let round = 0;
  let pool = [];
  function below(n) {
    if (!pool.length) pool = [...new Uint32Array(Uint8Array.from(createHash("shake128", { outputLength: 4096 }).update(`${seed} ${round++}`).digest()).buffer)];
    return pool.pop() % n;
  }
  return { below, pick: (items) => items[below(items.length)] };
}
