package queue

import (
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
	for i, p := range patterns {
		s := Selector{pattern: p, ranked: byRank}
		for _, earlier := range patterns[:i] {
			if earlier.Overlaps(p) {
				s.except = append(s.except, earlier)
			}
		}
		switch {
		case s.except.Covers(p):
		case byRank:
			for s.rank = message.HighRank; s.rank <= message.LowRank; s.rank++ {
				selectors = append(selectors, s)
			}
		default:
			selectors = append(selectors, s)
		}
	}
	return selectors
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
