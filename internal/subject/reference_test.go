package subject_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

// These tests compare the package with a naive matcher over every short subject.
// A failure prints the -rapid.seed that repeats it.

// "a!" and "a0" sort just before and just after the names below "a/".
var literals = []string{"a", "a!", "a0", "$s"}

const patternDepth = 3

// universe has a segment that no pattern names and is deeper than any pattern, so
// whenever one pattern does not cover another, it holds a subject that shows it.
var universe = subjectsOver(append([]string{"other"}, literals...), patternDepth+1)

func subjectsOver(segments []string, depth int) (all []subject.Subject) {
	if depth == 0 {
		return nil
	}
	for _, rest := range append(subjectsOver(segments, depth-1), "") {
		for _, first := range segments {
			all = append(all, subject.Subject("/"+first)+rest)
		}
	}
	return all
}

var (
	anyPattern = rapid.Custom(func(t *rapid.T) subject.Pattern {
		segments := rapid.SliceOfN(rapid.SampledFrom(append([]string{"*"}, literals...)), 1, patternDepth).Draw(t, "segments")
		if rapid.Bool().Draw(t, "open") {
			segments[len(segments)-1] = "**"
		}
		return subject.Pattern("/" + strings.Join(segments, "/"))
	})
	anyPatterns = rapid.SliceOfN(anyPattern, 0, 4)
)

func matches(p subject.Pattern, s subject.Subject) bool {
	want, have := strings.Split(string(p), "/")[1:], strings.Split(string(s), "/")[1:]
	if strings.HasPrefix(want[0], "*") && strings.HasPrefix(have[0], "$") {
		return false
	}
	for i, segment := range want {
		switch {
		case i == len(have):
			return false
		case segment == "**":
			return true
		case segment != "*" && segment != have[i]:
			return false
		}
	}
	return len(want) == len(have)
}

func anyMatches(patterns []subject.Pattern, s subject.Subject) bool {
	return slices.ContainsFunc(patterns, func(p subject.Pattern) bool { return matches(p, s) })
}

func covers(outer, inner subject.Pattern) bool {
	return !slices.ContainsFunc(universe, func(s subject.Subject) bool { return matches(inner, s) && !matches(outer, s) })
}

func anyCovers(patterns []subject.Pattern, inner subject.Pattern) bool {
	return slices.ContainsFunc(patterns, func(outer subject.Pattern) bool { return covers(outer, inner) })
}

func TestPatternAgreesWithReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := anyPattern.Draw(t, "pattern")
		for _, s := range universe {
			if got := p.Match(s); got != matches(p, s) {
				t.Fatalf("%q matches %q = %v", p, s, got)
			}
		}
		for _, q := range rapid.SliceOfN(anyPattern, 8, 8).Draw(t, "others") {
			if got := p.Covers(q); got != covers(p, q) {
				t.Fatalf("%q covers %q = %v", p, q, got)
			}
		}
	})
}

func TestSetAgreesWithReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		patterns := anyPatterns.Draw(t, "patterns")
		set := subject.NewSet(patterns...)
		matcher := subject.NewMatcher(set)
		for _, s := range universe {
			if got := set.Match(s); got != anyMatches(patterns, s) || matcher.Match([]byte(s)) != got {
				t.Fatalf("%q matches %q = %v, and by its matcher %v", set, s, got, matcher.Match([]byte(s)))
			}
		}
		exact := !slices.ContainsFunc(patterns, func(p subject.Pattern) bool { return !slices.Contains(universe, subject.Subject(p)) })
		if set.Exact() != exact {
			t.Fatalf("%q is exact = %v", set, !exact)
		}
		again := rapid.Permutation(slices.Concat(patterns, patterns)).Draw(t, "shuffled and repeated")
		if key := subject.NewSet(again...).Key(); key != set.Key() {
			t.Fatalf("one set has the keys %q and %q", key, set.Key())
		}
	})
}

func TestDifferentSetsHaveDifferentKeys(t *testing.T) {
	seen := map[string]subject.Set{}
	for _, set := range []subject.Set{{}, {"/a"}, {"/a/b"}, {"/a", "/b"}, {"/a", "/b/c"}, {"/a/b", "/c"}} {
		if other, ok := seen[set.Key()]; ok {
			t.Errorf("%q and %q share a key", set, other)
		}
		seen[set.Key()] = set
	}
}

func TestGrantCoverageAgreesWithReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		granted, wanted := anyPatterns.Draw(t, "granted"), rapid.SliceOfN(anyPattern, 1, 2).Draw(t, "wanted")
		caller := grant.Caller{User: "alice", Grant: grant.Grant{Subscribe: subject.NewSet(granted...)}}
		refused := slices.ContainsFunc(wanted, func(p subject.Pattern) bool { return !anyCovers(granted, p) })
		if err := caller.MayRead(subject.NewSet(wanted...)); (err != nil) != refused {
			t.Fatalf("reading %q with the grant %q: %v", wanted, granted, err)
		}
	})
}

func TestIndexAgreesWithReference(t *testing.T) {
	type filed struct {
		pattern subject.Pattern
		value   int
	}
	rapid.Check(t, func(t *rapid.T) {
		var index subject.Index[int]
		var model []filed
		draw := func(t *rapid.T) filed {
			if len(model) > 0 && rapid.Bool().Draw(t, "a pattern in use") {
				return filed{rapid.SampledFrom(model).Draw(t, "like").pattern, rapid.IntRange(0, 2).Draw(t, "value")}
			}
			return filed{anyPattern.Draw(t, "pattern"), rapid.IntRange(0, 2).Draw(t, "value")}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				if f := draw(t); !slices.Contains(model, f) {
					index.Add(f.pattern, f.value)
					model = append(model, f)
				}
			},
			"remove": func(t *rapid.T) {
				f := draw(t)
				index.Remove(f.pattern, f.value)
				model = slices.DeleteFunc(model, func(have filed) bool { return have == f })
			},
		})
		for _, s := range universe {
			var want []int
			for _, f := range model {
				if matches(f.pattern, s) {
					want = append(want, f.value)
				}
			}
			got := index.Match(nil, s)
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) {
				t.Fatalf("values for %q = %v, want %v of %v", s, got, want, model)
			}
		}
		for _, f := range model {
			if index.Empty() {
				t.Fatalf("the index is empty while it holds %v", f)
			}
			index.Remove(f.pattern, f.value)
		}
		if !index.Empty() {
			t.Fatal("the index keeps nodes after everything was removed")
		}
	})
}

func TestWalkAgreesWithReferenceHoweverItPauses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table subject.Table[int]
		model := map[subject.Subject]int{}
		absent := rapid.IntRange(2, 9).Draw(t, "every how many are absent")
		for i, s := range subjectsOver(literals, patternDepth) {
			if i%absent != 0 {
				table.Set(s, i)
				model[s] = i
			}
		}
		patterns := anyPatterns.Draw(t, "patterns")
		after := rapid.OneOf(rapid.Just[subject.Subject](""), rapid.SampledFrom(universe)).Draw(t, "after")
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(s subject.Subject) bool {
			return s <= after || !anyMatches(patterns, s)
		})

		var got []subject.Subject
		for done := false; !done; {
			effort, room := rapid.IntRange(1, 8).Draw(t, "effort"), rapid.IntRange(1, 8).Draw(t, "room")
			visited, from := 0, after
			after, done = table.Walk(subject.NewSet(patterns...), from, effort, func(s subject.Subject, value int) bool {
				visited++
				if visited > min(effort, room) || value != model[s] {
					t.Fatalf("visit %d, with effort %d and room %d, is to %q = %d", visited, effort, room, s, value)
				}
				got = append(got, s)
				return visited < room
			})
			if !done && after <= from {
				t.Fatalf("the walk paused at %q, no further than %q", after, from)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("visited %q, want %q", got, want)
		}
	})
}

func TestWalkSpendsEffortOnlyNearItsPatterns(t *testing.T) {
	var table subject.Table[int]
	for _, s := range []subject.Subject{"/a/1", "/b/1/x", "/b/2/x", "/b/3/x", "/c/1"} {
		table.Set(s, 0)
	}
	last, done := table.Walk(subject.Set{"/b/*"}, "", 2, func(s subject.Subject, _ int) bool {
		t.Errorf("visited %q", s)
		return true
	})
	if last != "/b/2/x" || done {
		t.Errorf("Walk = %q, %v; want a pause at /b/2/x", last, done)
	}
}
