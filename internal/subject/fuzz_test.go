package subject

import (
	"slices"
	"testing"
	"unicode/utf8"
)

func FuzzSubjectAndPattern(f *testing.F) {
	for _, seed := range [][2]string{{"/a/b", "/a/*"}, {"a", "**"}, {"/$a/é", "/*/é"}, {"/a/../b", "/**/b"}, {"/a\x00", "/a/"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, name, pattern string) {
		s, nameErr := Parse(name)
		p, patternErr := ParsePattern(pattern)
		if again, err := Parse(string(s)); nameErr == nil && (err != nil || again != s || len(s) > MaxBytes || !utf8.ValidString(string(s))) {
			t.Fatalf("%q was read as %q, and that as %q: %v", name, s, again, err)
		}
		if nameErr != nil || patternErr != nil {
			return
		}
		// The three ways to match must agree.
		var index Index[bool]
		var table Table[bool]
		index.Add(p, true)
		table.Set(s, true)
		walked := false
		table.Walk(Set{p}, "", 10, func(Subject, bool) bool {
			walked = true
			return true
		})
		if matches := p.Match(s); walked != matches || slices.Contains(index.Match(nil, s), true) != matches {
			t.Fatalf("%q matches %q: %v; a table says %v, and an index %v", p, s, matches, walked, index.Match(nil, s))
		}
	})
}
