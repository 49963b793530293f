package journal

import "github.com/tidegate/tidegate/internal/entry"

// A Group is entries that were taken together, and those who wait for them. The zero value is empty.
type Group struct {
	queue     *Queue
	proposals []proposal
}

// Empty reports whether the group has no entry.
func (g Group) Empty() bool {
	return len(g.proposals) == 0
}

// Entries returns the entries in order.
func (g Group) Entries() []entry.Entry {
	entries := make([]entry.Entry, len(g.proposals))
	for i, p := range g.proposals {
		entries[i] = p.entry
	}
	return entries
}

// Halves divides a group that is not empty, to be answered in its place. Of a single entry, the second half is empty.
func (g Group) Halves() (first, second Group) {
	n := (len(g.proposals) + 1) / 2
	return Group{g.queue, g.proposals[:n]}, Group{g.queue, g.proposals[n:]}
}

// Answer gives each entry its outcome.
func (g Group) Answer(outcomes []entry.Outcome) {
	g.finish(func(i int) entry.Outcome { return outcomes[i] })
}

// Fail tells each entry's publisher that its outcome is unknown.
func (g Group) Fail() {
	g.finish(func(int) entry.Outcome { return entry.Outcome{Err: ErrStopped} })
}

func (g Group) finish(outcome func(int) entry.Outcome) {
	if g.Empty() {
		return
	}
	for i, p := range g.proposals {
		p.done(outcome(i))
	}
	g.queue.release(g.proposals)
	clear(g.proposals)
}
