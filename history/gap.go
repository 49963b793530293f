package history

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/internal/subject"
)

// Gap reports whether a message that a reader needs may be gone: one after the given seq, of a selected
// subject, and not among the first trims subject trims. The answer is exact unless after is below the floor of
// all history, or of a pattern that the set overlaps. Ask after reading, since a trim may run meanwhile.
// A reader who finds none may from then on give the Trims of any state that was committed before it asked, which is far quicker.
func (x *subjectIndex) Gap(set subject.Set, after, trims uint64) bool {
	search := gapSearch{x: x, after: after, trims: trims}
	// A mark only moves up, or on to a floor. So in this order none is missed while the writer is let in.
	if search.inSubjects(set) || search.inPatterns(set) {
		return true
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	return after < x.floor
}

// A gapSearch looks for a mark past a reader's place, a bounded round at a time.
type gapSearch struct {
	x            *subjectIndex
	after, trims uint64
}

// inSubjects goes in turn through the marks past the reader's place and through the subjects that it selects.
// Either gives the answer, so the cost is that of the shorter.
func (s gapSearch) inSubjects(set subject.Set) bool {
	x := s.x
	found, done := s.atAGlance(set)
	if done {
		return found
	}
	if set.Exact() {
		x.mu.RLock()
		defer x.mu.RUnlock()
		return slices.ContainsFunc(set, func(p subject.Pattern) bool {
			st, ok := x.subjects.Get(subject.Subject(p))
			return ok && st.mark.passes(s.after, s.trims)
		})
	}
	var name subject.Subject
	for seq := s.after; !done && !found; {
		x.mu.RLock()
		seq, found, done = searchAfter(&x.marked, seq, len(set), func(st *subjectState) bool {
			return st.mark.trims > s.trims && set.Match(st.name)
		})
		if !done && !found {
			name, done = x.subjects.Walk(set, name, lockEffort, func(_ subject.Subject, st *subjectState) bool {
				found = st.mark.passes(s.after, s.trims)
				return !found
			})
		}
		x.mu.RUnlock()
	}
	return found
}

// atAGlance is done if no mark is past the reader's place, or few have moved since the trims that it knows of.
func (s gapSearch) atAGlance(set subject.Set) (found, done bool) {
	x := s.x
	x.mu.RLock()
	defer x.mu.RUnlock()
	highest, _, _ := x.marked.Max()
	if highest <= s.after {
		return false, true
	}
	return x.recent.search(s.trims, lockEffort/max(1, len(set)), func(seq uint64) bool {
		st, ok := x.marked.Get(seq) // if not, it has moved again, or gone on to a floor
		return ok && seq > s.after && set.Match(st.name)
	})
}

// inPatterns finds the floors of each pattern by name. Only for one that has very many does it go by seq.
func (s gapSearch) inPatterns(set subject.Set) (found bool) {
	x := s.x
	var wide subject.Set
	for _, p := range set {
		looked := 0
		x.mu.RLock()
		highest, _, _ := x.floors.bySeq.Max()
		finished := highest <= s.after || x.floors.near("", string(p), func(f *patternFloor) bool {
			found = f.passes(s.after, s.trims) && f.concerns(p)
			looked++
			return !found && looked < lockEffort
		})
		x.mu.RUnlock()
		if found || highest <= s.after {
			break
		}
		if !finished {
			wide = append(wide, p)
		}
	}
	for seq, done := s.after, wide == nil; !done && !found; {
		x.mu.RLock()
		seq, found, done = searchAfter(&x.floors.bySeq, seq, len(wide), func(f *patternFloor) bool {
			return f.trims > s.trims && slices.ContainsFunc(wide, f.concerns)
		})
		x.mu.RUnlock()
	}
	return found
}

// searchAfter is one round of a search past a seq, in which each test costs so many comparisons.
func searchAfter[V any](bySeq *btree.Map[uint64, V], after uint64, cost int, test func(V) bool) (reached uint64, found, done bool) {
	effort := lockEffort
	bySeq.Ascend(after+1, func(seq uint64, v V) bool {
		reached, found, effort = seq, test(v), effort-cost
		return !found && effort > 0
	})
	return reached, found, effort > 0
}
