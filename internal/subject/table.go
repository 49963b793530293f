package subject

import "github.com/tidwall/btree"

// A Table maps subjects to values and finds those that a set of patterns selects.
// The zero value is empty. Reads may run together, but not beside a write.
type Table[V any] struct {
	byName  map[Subject]*V // spares a publish the tree's dozen comparisons
	inOrder btree.Map[Subject, *V]
}

// Get returns the value of a subject.
func (t *Table[V]) Get(s Subject) (v V, ok bool) {
	if cell := t.byName[s]; cell != nil {
		return *cell, true
	}
	return v, false
}

// Set gives a subject a value, and returns the one that it had.
func (t *Table[V]) Set(s Subject, v V) (old V) {
	cell := t.byName[s]
	if cell == nil {
		if t.byName == nil {
			t.byName = make(map[Subject]*V)
		}
		cell = new(V)
		t.byName[s] = cell
		t.inOrder.Set(s, cell)
	}
	old, *cell = *cell, v
	return old
}

// Delete removes a subject, if it is there.
func (t *Table[V]) Delete(s Subject) {
	delete(t.byName, s)
	t.inOrder.Delete(s)
}

// Len returns the number of subjects.
func (t *Table[V]) Len() int {
	return len(t.byName)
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
		t.inOrder.Ascend(max(r.from, after), func(s Subject, v *V) bool {
			if s == after || s >= r.below {
				return s == after
			}
			last = s
			effort -= len(r.patterns)
			done = (!r.patterns.Match(s) || visit(s, *v)) && effort > 0
			return done
		})
		if !done {
			break
		}
	}
	return last, done
}
