package queue

import (
	"iter"
	"slices"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Selector says which messages a queue takes.
type Selector struct {
	pattern subject.Pattern
	except  subject.Set // what the same consumers get from other queues
	ranked  bool        // it takes only one rank
	rank    message.Rank
}

// selectorsOf returns selectors that take each message of the patterns exactly once. With byRank, each takes a single rank.
func selectorsOf(patterns subject.Set, byRank bool) (selectors []Selector) {
	for p, earlier := range overlapping(patterns) {
		if !earlier.Covers(p) {
			selectors = appendRanks(selectors, Selector{pattern: p, except: earlier, ranked: byRank})
		}
	}
	return selectors
}

// appendRanks appends s or, if it is ranked, one like it for each rank.
func appendRanks(selectors []Selector, s Selector) []Selector {
	if !s.ranked {
		return append(selectors, s)
	}
	for s.rank = message.HighRank; s.rank <= message.LowRank; s.rank++ {
		selectors = append(selectors, s)
	}
	return selectors
}

// overlapping returns each pattern with the earlier ones that it overlaps, in their order.
func overlapping(patterns subject.Set) iter.Seq2[subject.Pattern, subject.Set] {
	return func(yield func(subject.Pattern, subject.Set) bool) {
		var index subject.Index[int]
		for i, p := range patterns {
			var found []int
			index.AnyOverlapping(p, func(j int) bool {
				if patterns[j].Overlaps(p) {
					found = append(found, j)
				}
				return false
			})
			slices.Sort(found)
			var earlier subject.Set
			for _, j := range slices.Compact(found) {
				earlier = append(earlier, patterns[j])
			}
			if !yield(p, earlier) {
				return
			}
			index.Add(p, i)
		}
	}
}

// OverlapsExceed reports whether more than n pairs of the patterns overlap. [Set.Follow] looks at each such pair.
func OverlapsExceed(patterns subject.Set, n int) bool {
	for _, earlier := range overlapping(patterns) {
		n -= len(earlier)
		if n < 0 {
			return true
		}
	}
	return false
}

func (s *Selector) equal(t *Selector) bool {
	return s.pattern == t.pattern && s.ranked == t.ranked && s.rank == t.rank && slices.Equal(s.except, t.except)
}

func (s *Selector) matches(name subject.Subject, rank message.Rank) bool {
	return s.pattern.Match(name) && s.accepts(name, rank)
}

// accepts is matches for a subject that the pattern is known to match.
func (s *Selector) accepts(name subject.Subject, rank message.Rank) bool {
	return (!s.ranked || rank == s.rank) && !s.except.Match(name)
}
