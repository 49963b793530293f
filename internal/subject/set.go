package subject

import (
	"cmp"
	"slices"
	"strings"
)

// A Set is a sorted list of distinct patterns. It selects what any of them selects.
type Set []Pattern

// NewSet returns the set of the given patterns.
func NewSet(patterns ...Pattern) Set {
	return slices.Compact(slices.Sorted(slices.Values(patterns)))
}

// Match reports whether any pattern of the set selects s.
func (set Set) Match(s Subject) bool {
	return set.Covers(Pattern(s))
}

// Covers reports whether a single pattern of the set covers p.
func (set Set) Covers(p Pattern) bool {
	for _, outer := range set {
		if outer.Covers(p) {
			return true
		}
	}
	return false
}

// Exact reports whether the set has no wildcard, so that each pattern is a subject.
func (set Set) Exact() bool {
	return !slices.ContainsFunc(set, func(p Pattern) bool { return !p.Exact() })
}

// Key returns a string that only equal sets share.
func (set Set) Key() string {
	if len(set) == 1 {
		return string(set[0])
	}
	var key strings.Builder
	for _, p := range set {
		key.WriteString(string(p))
		key.WriteByte(0)
	}
	return key.String()
}

// A span is the names that sort at or after from and before below, and the patterns that can match there.
type span struct {
	from, below Subject
	patterns    Set
}

// spans returns disjoint ranges, in order, that hold all matches of the set.
func (set Set) spans() []span {
	all := make([]span, len(set))
	for i, p := range set {
		all[i] = p.span()
		all[i].patterns = set[i : i+1 : i+1]
	}
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.from, b.from) })

	merged := all[:0]
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && next.from < merged[last].below {
			merged[last].below = max(merged[last].below, next.below)
			merged[last].patterns = append(merged[last].patterns, next.patterns...)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}
