// Package erasure removes all that was published to some subjects, from every record that has it or names it.
//
// An erasure first only condemns: one small entry says which subjects, and through which seq. From then on nothing that is
// condemned moves into a new record. A round then goes through the records in bounded steps, once for all the
// erasures that were waiting. At its end their patterns are forgotten too.
//
// Like the rest of apply, it has no clock and takes no lock.
package erasure

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// Nodes must agree on these.
const (
	// Remembered is how many of the latest erasures have a record.
	Remembered = 100_000

	maxWaitingPatterns = 10_000
)

// A Table is the erasures that are not yet removed.
type Table struct {
	waiting  []*history.Erasure // in order
	patterns int
	index    subject.Index[*history.Erasure]
	matched  []*history.Erasure // scratch space

	lastRequest entry.Request // see [round.requests]
}

// Load returns that of a store.
func Load(store *history.Store) (*Table, error) {
	t := new(Table)
	waiting, err := store.ErasuresAfter(store.State().Erasures.Removed)
	for _, e := range waiting {
		t.add(e)
	}
	return t, err
}

func (t *Table) add(e *history.Erasure) {
	t.waiting, t.patterns = append(t.waiting, e), t.patterns+len(e.Patterns)
	for _, p := range e.Patterns {
		t.index.Add(p, e)
	}
}

// Begin begins the changes of a batch.
func (t *Table) Begin(b *history.Batch) {
	if len(t.waiting) > 0 {
		b.Erasing = t
	}
}

// Ask applies e, and returns the erasure's number.
func (t *Table) Ask(b *history.Batch, e entry.Erase) (uint64, error) {
	if t.patterns+len(e.Patterns) > maxWaitingPatterns {
		return 0, fault.Errorf(fault.Overloaded, "%d patterns are waiting to be erased, and %d may; retry shortly", t.patterns, maxWaitingPatterns)
	}
	b.RemoveReleased() // under the rules of before
	all := b.State().Erasures
	all.Asked++
	if len(t.waiting) > 0 { // a repair may have left more records than were counted
		all.Asked = max(all.Asked, t.waiting[len(t.waiting)-1].Number+1)
	}
	asked := &history.Erasure{Number: all.Asked, Epoch: b.State().Epoch(), Time: b.Stamp(e.Time), Through: b.State().Head, Patterns: e.Patterns}
	b.SetErasures(all)
	b.PutErasure(asked)
	if all.Asked > Remembered {
		b.ForgetErasure(all.Asked - Remembered)
	}
	t.add(asked)
	t.Begin(b)
	return asked.Number, nil
}

// newest returns the last of the waiting erasures that select a subject, or nil. It condemns all that the others do.
func (t *Table) newest(name subject.Subject) (newest *history.Erasure) {
	t.matched = t.index.Match(t.matched[:0], name)
	for _, e := range t.matched {
		if newest == nil || e.Number > newest.Number {
			newest = e
		}
	}
	clear(t.matched)
	return newest
}

// Condemns implements [history.Condemned].
func (t *Table) Condemns(name subject.Subject, seq uint64) bool {
	e := t.newest(name)
	return e != nil && seq <= e.Through
}

// SelectsSince reports whether one of the waiting erasures with a higher number than the given one selects a subject.
func (t *Table) SelectsSince(name subject.Subject, number uint64) bool {
	e := t.newest(name)
	return e != nil && e.Number > number
}

// CondemnsAll implements [history.Condemned].
func (t *Table) CondemnsAll(p subject.Pattern, seq uint64) bool {
	return t.index.AnyOverlapping(p, func(e *history.Erasure) bool { return seq <= e.Through && e.Patterns.Covers(p) })
}

// Clear must precede whatever reads or changes a subject's snapshot. If that is condemned, it goes now,
// so that a publish neither builds on it nor is taken for it.
func (t *Table) Clear(b *history.Batch, values Values, name subject.Subject) {
	if len(t.waiting) == 0 {
		return
	}
	e, all := t.newest(name), &b.State().Erasures
	if e == nil || e.Number <= all.Round.Through && all.Round.Stage > snapshotsStage || b.Fresh(name) >= e.Number {
		return
	}
	if values.Erase(name) {
		e.Snapshots++
		b.PutErasure(e)
	}
	b.SetFresh(name, all.Asked)
}

// NoteRewritten applies e.
func NoteRewritten(b *history.Batch, e entry.Rewritten) {
	all, members := b.State().Erasures, b.State().Members.Members()
	nodes := map[string]uint64{}
	for _, m := range members {
		nodes[m.Node] = all.Nodes[m.Node]
	}
	if _, isMember := nodes[e.Node]; isMember || len(members) == 0 {
		nodes[e.Node] = max(nodes[e.Node], min(e.Through, all.Removed))
	}
	all.Rewritten = max(all.Rewritten, slices.Min(slices.Collect(maps.Values(nodes))))
	maps.DeleteFunc(nodes, func(_ string, through uint64) bool { return through <= all.Rewritten })
	all.Nodes = nodes
	b.SetErasures(all)
}
