import assert from "node:assert/strict";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { ProcessedFile } from "../src/node.js";

function pathFor(t) {
  const folder = mkdtempSync(join(tmpdir(), "tidegate-processed-"));
  t.after(() => rmSync(folder, { recursive: true }));
  return join(folder, "done");
}

test("ids and replies outlive the process, and a torn write spoils no other", (t) => {
  const path = pathFor(t);
  new ProcessedFile(path).add("a", '"two\\nlines"');
  appendFileSync(path, '\n["b","{\\"km');
  new ProcessedFile(path).add("c");

  const store = new ProcessedFile(path);
  assert.deepEqual(["a", "b", "c"].map((id) => [store.has(id), store.get(id)]), [[true, '"two\\nlines"'], [false, undefined], [true, undefined]]);
});

test("it keeps the last ids and forgets the oldest, however often it is opened", (t) => {
  const path = pathFor(t);
  for (let i = 0; i < 20; i++) {
    new ProcessedFile(path, { keep: 3 }).add(`${i}`);
    const store = new ProcessedFile(path);
    assert.ok(store.has(`${i}`) && store.has(`${Math.max(0, i - 2)}`) && !store.has(`${i - 6}`), `after ${i}`);
  }
});

test("a file that cannot be written fails before any work is done", (t) => {
  assert.throws(() => new ProcessedFile(join(pathFor(t), "below")), { code: "ENOENT" });
  assert.throws(() => new ProcessedFile(pathFor(t), { keep: 0 }), { code: "bad_option" });
});
