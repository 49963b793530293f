package view

import (
	"slices"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

var errErased = fault.Errorf(fault.Unavailable, "rows of this result have been erased while it was being sent; subscribe again")

// Erase follows the deletion of the snapshots of some patterns. No viewer is sent a row of those from before.
func (vs *Views) Erase(patterns subject.Set) {
	var erased subject.Index[struct{}]
	for _, p := range patterns {
		erased.Add(p, struct{}{})
	}
	overlaps := func(p subject.Pattern) bool { return erased.AnyOverlapping(p, func(struct{}) bool { return true }) }
	for _, q := range vs.all() {
		if slices.ContainsFunc(q.table.patterns, overlaps) {
			q.audience.startAfresh(func(m *push.Encoded) bool { return overlaps(subject.Pattern(m.Subject)) })
		}
	}
}

// startAfresh has each viewer wait, as a newcomer does, for a result that is no older than this moment, and go there in one step.
// A result cannot be taken back half way, so a viewer that has yet to send an unwanted row of one is ended.
func (a *audience) startAfresh(unwanted func(*push.Encoded) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.joins++
	for _, w := range a.windows {
		w.lastJoin.Store(a.joins)
		for v := range w.viewers {
			v.target, v.number, v.direct = nil, a.joins, true
			if v.sent == 0 {
				v.step = nil
			} else if slices.ContainsFunc(v.step.messages[v.sent:], unwanted) {
				a.removeViewer(v, errErased)
			}
		}
	}
	signal(a.joined)
}
