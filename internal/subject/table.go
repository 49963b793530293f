package subject

import "iter"

// A Table maps subjects to values and finds those that a set of patterns selects. It may hold millions, so it
// has each name once, and its two indexes have no pointers for the collector to follow.
// The zero value is empty. Reads may run together, but not beside a write.
type Table[V any] struct {
	rows    rows[V]
	inOrder order
}

// Get returns the value of a subject.
func (t *Table[V]) Get(s Subject) (v V, ok bool) {
	id := t.rows.find(s, hashOf(s))
	if id == noRow {
		return v, false
	}
	return t.rows.at(id).value, true
}

// Set gives a subject a value, and returns the one that it had. A subject that is there keeps the memory of its name.
func (t *Table[V]) Set(s Subject, v V) (old V) {
	hash := hashOf(s)
	id := noRow
	if !t.inOrder.endsBelow(s, &t.rows) {
		id = t.rows.find(s, hash)
	}
	if id == noRow {
		id = t.rows.add(s, hash)
		t.inOrder.insert(id, &t.rows)
	}
	r := t.rows.at(id)
	old, r.value = r.value, v
	return old
}

// Delete removes a subject, if it is there.
func (t *Table[V]) Delete(s Subject) {
	id := t.rows.find(s, hashOf(s))
	if id != noRow {
		t.inOrder.remove(id, &t.rows)
		t.rows.remove(id)
	}
}

// Len returns the number of subjects.
func (t *Table[V]) Len() int {
	return t.rows.count
}

// Names yields the subjects in order.
func (t *Table[V]) Names() iter.Seq[Subject] {
	return func(yield func(Subject) bool) {
		for id := range t.inOrder.from(0, 0) {
			if !yield(t.rows.name(id)) {
				return
			}
		}
	}
}

// Walk calls visit, in order, for the subjects after the given one that set selects.
// It pauses when visit returns false or when it has made effort comparisons of a subject
// with a pattern, so that a caller can release its lock. Pass last back in to go on.
func (t *Table[V]) Walk(set Set, after Subject, effort int, visit func(Subject, V) bool) (last Subject, done bool) {
	last = after
	for _, span := range set.spans() {
		if span.below <= after {
			continue
		}
		for id := range t.inOrder.from(t.inOrder.search(max(span.from, after), &t.rows)) {
			r := t.rows.at(id)
			if r.name == after {
				continue
			}
			if r.name >= span.below {
				break
			}
			last = r.name
			effort -= len(span.patterns)
			if span.patterns.Match(r.name) && !visit(r.name, r.value) || effort <= 0 {
				return last, false
			}
		}
	}
	return last, true
}
