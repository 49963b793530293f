import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { matches, parsePattern, parseSubject } from "../src/tidegate.js";
import { root } from "./support/server.js";

const cases = JSON.parse(readFileSync(join(root, "internal/subject/testdata/cases.json"), "utf8"));

function check(parse, { text, normalised, reason }) {
  if (normalised) assert.equal(parse(text), normalised);
  else assert.throws(() => parse(text), (error) => error.code === "bad_subject" && error.message.includes(reason), JSON.stringify(text));
}

test("names are judged as the server judges them", () => {
  for (const each of cases.names) {
    check(parseSubject, each);
    check(parsePattern, each);
  }
});

test("wildcards are judged as the server judges them", () => {
  for (const each of cases.wildcards) {
    check(parsePattern, each);
    check(parseSubject, { text: each.text, reason: "contains *" });
  }
});

test("patterns match as on the server", () => {
  for (const { pattern, subject, match } of cases.matches) assert.equal(matches(pattern, subject), match, `${pattern} on ${subject}`);
});
