package view

import "slices"

// A change says that a slot has a new message, or none.
type change struct {
	slot    slot
	touched fieldSet // the fields that are known to differ
}

// A fieldSet has a bit for each field of a table. Past 31, some share one, which only costs time.
type fieldSet uint32

// newRow is touched when a subject takes a slot. Every query counts it among its fields.
const newRow fieldSet = 1 << 31

// A changeLog is the latest changes of a table. Each query and field keeps its own position in it.
type changeLog struct {
	changes []change
	dropped int // how many came before those
}

// add keeps no more than there are rows, since to look at all of those is then as quick.
func (l *changeLog) add(c change, rows int) {
	const least = 256
	if len(l.changes) > max(rows, least) {
		half := len(l.changes) / 2
		l.changes, l.dropped = slices.Delete(l.changes, 0, half), l.dropped+half
	}
	l.changes = append(l.changes, c)
}

func (l *changeLog) end() int {
	return l.dropped + len(l.changes)
}

// after returns the changes from a position on, which must not have been dropped.
func (l *changeLog) after(position int) []change {
	return l.changes[position-l.dropped:]
}

// A slotFilter is a set of slots that may claim too many. It is small enough to stay in the processor's cache.
type slotFilter [8]uint64

func (f *slotFilter) add(at slot) {
	f[at/64%8] |= 1 << (at % 64)
}

func (f *slotFilter) mayHave(at slot) bool {
	return f[at/64%8]&(1<<(at%64)) != 0
}
