package tenant

import (
	"slices"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/internal/subject"
)

// A SnapshotWalk visits the names of some of the snapshots past a name. Unless it is done, it goes on after last.
type SnapshotWalk func(patterns subject.Set, after subject.Subject, visit func(subject.Subject)) (last subject.Subject, done bool)

// HasSame reports whether the given budgets make the same tenants as the table's, whatever their limits.
func (t *Table) HasSame(budgets policy.Budgets) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.EqualFunc(budgets, t.budgets, func(a, b policy.Budget) bool { return a.Pattern == b.Pattern && a.Segment == b.Segment })
}

// Recount empties the table for other budgets, while nothing is being applied. It is complete
// again once it has been told of the pending wills, and [Table.Count] has finished.
func (t *Table) Recount(budgets policy.Budgets, walk SnapshotWalk) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reset(budgets)
	if len(budgets) > 0 {
		t.count.walk = walk
	}
}

// countSnapshots is a step of [Table.Count]. It does no harm that a commit has told of a snapshot already.
func (t *Table) countSnapshots() {
	c := t.count
	last, done := c.walk(subject.NewSet(slices.Concat(c.patterns, c.patterns.Retained())...), c.walked, t.RestoreSnapshot)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count.walked = last
	if done {
		t.count.walk = nil
	}
}
