import assert from "node:assert/strict";
import { test } from "node:test";

import { badgeOf } from "../console/connections/badge.js";
import { numericFields } from "../console/explorer/fields.js";
import { recent, Timeline } from "../console/fleet/timeline.js";
import { age, decimal, indent, showSpaces, size } from "../console/ui/format.js";

test("indenting lays JSON out as JSON.stringify does", () => {
  for (const value of [0, null, "a,b:{c}", 'quote " and slash \\', [], {}, { a: [1, { b: [] }, "]"], "k:": {} }]) {
    assert.equal(indent(JSON.stringify(value)), JSON.stringify(value, null, 2));
  }
});

test("indenting keeps digits, escapes and key order", () => {
  assert.equal(indent('{"2":9007199254740993,"1":1.10,"e":"\\u00e9"}'), '{\n  "2": 9007199254740993,\n  "1": 1.10,\n  "e": "\\u00e9"\n}');
});

test("indenting deep nesting takes space in proportion to its length", () => {
  const json = "[".repeat(5000) + "]".repeat(5000);
  assert.ok(indent(json).length < 50 * json.length);
});

test("an age is rounded down to its largest unit", () => {
  assert.deepEqual([999, 1000, 119_999, 3_600_000, 400 * 86_400_000].map(age), ["999 ms", "1 s", "1 min", "1 h", "400 d"]);
});

test("numeric fields are found by path, and are bounded in number", () => {
  assert.deepEqual([...numericFields({ a: 1, b: { c: 2, d: "3" }, e: [4], f: null, g: Infinity })], [["a", 1], ["b.c", 2], ["e.0", 4]]);
  assert.deepEqual([...numericFields(7)], [["value", 7]]);
  assert.equal(numericFields(new Uint8Array(3)).size, 0);
  assert.equal(numericFields(Array(1000).fill(1)).size, 16);
});

test("a timeline has gaps where nothing came, until it comes late", () => {
  const timeline = new Timeline();
  const lastThree = (points) => points.slice(-3).map(([, value]) => value);
  timeline.add(97_100, 2);
  timeline.add(97_900, 4);
  timeline.add(99_000, 5);
  assert.deepEqual(lastThree(timeline.means(recent(100_500))), [3, undefined, 5]);
  timeline.add(98_500, 1);
  assert.deepEqual(lastThree(timeline.totals(recent(100_500))), [6, 7, 12]);
});

test("sizes have the settings' units, and a small rate does not pass for zero", () => {
  assert.deepEqual([0, 0.4, 1023, 1536, 200 * 2 ** 20, 2 ** 31, 2 ** 50].map(size), ["0 B", "0 B", "1,023 B", "1.5 KiB", "200 MiB", "2 GiB", "1,024 TiB"]);
  assert.deepEqual([0, 0.001, 0.126, 12.34, 99.99, 4870.2].map(decimal), ["0", "<0.01", "0.13", "12.3", "100", "4,870"]);
});

test("a name shows its controls, and keeps its letters and emoji", () => {
  assert.equal(showSpaces(" ü\u202eabc\n\u0085\u2066א👩\u200d💻"), "␣ü\\u202eabc\\u000a\\u0085\\u2066א👩\u200d💻");
});

test("a subscription whose messages have waited long is not shown as well", () => {
  const tones = [{}, { lag_ms: 4999 }, { lag_ms: 33_000 }, { lag_ms: 33_000, conflate_ms: 60_000 }].map((lag) => badgeOf({ state: "live", ...lag })[1]);
  assert.deepEqual(tones, ["good", "good", "warning", "good"]);
});
