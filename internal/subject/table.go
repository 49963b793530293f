package subject

import "github.com/tidwall/btree"

// A Table maps subjects to values and finds those that a set of patterns selects.
// The zero value is empty. Reads may run together, but not beside a write.
type Table[V any] struct {
	btree.Map[Subject, V]
}

// Walk calls visit, in order, for the subjects after the given one that set selects.
// It pauses when visit returns false or when it has made effort comparisons of a subject
// with a pattern, so that a caller can release its lock. Pass last back in to go on.
func (t *Table[V]) Walk(set Set, after Subject, effort int, visit func(Subject, V) bool) (last Subject, done bool) {
	last, done = after, true
	for _, r := range set.spans() {
		if r.below <= after {
			continue
		}
		t.Ascend(max(r.from, after), func(s Subject, v V) bool {
			if s == after || s >= r.below {
				return s == after
			}
			last = s
			effort -= len(r.patterns)
			done = (!r.patterns.Match(s) || visit(s, v)) && effort > 0
			return done
		})
		if !done {
			break
		}
	}
	return last, done
}
