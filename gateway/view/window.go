package view

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
)

// keptSteps is how many results a viewer may be behind, and still be sent the same patches as the others.
const keptSteps = 8

var errTooManyRows = fault.Errorf(fault.TooLarge, `the query has more than %d rows; give a "limit", or narrow it`, push.MaxWindowRows)

type windowKey struct {
	offset, limit int
	period        time.Duration // the least time between results
	patched       bool
}

// A window is one stretch of a query's rows, and the viewers who see it.
type window struct {
	windowKey
	lastJoin atomic.Uint64 // the number of its newest viewer

	// Guarded by the audience. The query's goroutine, which alone changes latest, may read that without.
	viewers map[*Viewer]struct{}
	latest  *result // nil at first
	steps   []*step // the last few, oldest first

	// The query's goroutine only.
	seen      int       // the position in the table's log that latest is good for
	served    uint64    // viewers through this number have been given a result
	restUntil time.Time // latest stays until then
}

// An outline is what a viewer has, without the rows themselves, so that a slow one keeps no old values in memory.
type outline struct {
	prints []uint64 // the fingerprints of the rows
}

// A result is a window at the end of some commit. It never changes.
type result struct {
	*outline
	total int
	rows  []*push.Encoded
	bytes int64 // of those
	step  *step // from the result before, if there was one
}

// ranks returns those that the window has of so many rows, unless they are more than it can hold.
func (w *window) ranks(total int) (_ span, fits bool) {
	from := min(w.offset, total)
	switch {
	case w.limit != push.NoLimit:
		return span{from, min(from+w.limit, total)}, true
	case total-from <= push.MaxWindowRows:
		return span{from, total}, true
	default:
		return span{}, false
	}
}

// next returns the result that a ranking gives, which is the latest if nothing has changed, and nil if it is too large.
func (w *window) next(r *ranking) *result {
	ranks, fits := w.ranks(r.total())
	if !fits {
		return nil
	}
	entries, last := r.ranks(ranks), w.latest
	same := func(e entry, m *push.Encoded) bool { return e.message == m }
	if last != nil && last.total == r.total() && slices.EqualFunc(entries, last.rows, same) {
		return last
	}
	next := &result{outline: &outline{prints: make([]uint64, len(entries))}, total: r.total(), rows: make([]*push.Encoded, len(entries))}
	for i := range entries {
		next.rows[i], next.prints[i] = entries[i].message, entries[i].fingerprint()
		next.bytes += int64(entries[i].message.Size())
	}
	return next
}

// link gives a result that is to be the latest its step.
func (w *window) link(next *result) {
	if next == nil || w.latest == nil || next == w.latest {
		return
	}
	next.step = stepBetween(w.latest.outline, next)
	if w.patched {
		next.step.patch(w.latest.rows)
	}
}

// advance makes next the latest result.
func (w *window) advance(next *result) {
	if next != w.latest && next.step != nil {
		w.steps = append(slices.Delete(w.steps, 0, max(len(w.steps)+1-keptSteps, 0)), next.step)
	}
	w.latest = next
}

// stepFor returns the next step for a viewer, or nil if one must be made for it alone.
func (w *window) stepFor(v *Viewer) *step {
	if v.has == nil {
		return stepBetween(nil, v.target)
	}
	for _, s := range w.steps {
		if s.from == v.has && !v.direct {
			return s
		}
	}
	return nil
}

// eachShare calls add with parts of the memory that only w and its viewers may be keeping. A viewer
// has an even part of the window's, and of whatever it keeps by being slow or new.
func (w *window) eachShare(add func(*Viewer, int64)) {
	var common int64
	var current *outline
	if w.latest != nil {
		current, common = w.latest.outline, w.resultBytes(w.latest)
	}
	for _, s := range w.steps {
		common += s.from.size() + s.bytes
	}
	keepers := make(map[any]int64)
	eachKept := func(v *Viewer, visit func(what any, bytes int64)) {
		if v.has != nil && v.has != current {
			visit(v.has, v.has.size())
		}
		if v.step != nil && v.step.to != current {
			visit(v.step.to, v.step.to.size()+v.step.bytes)
		}
		if v.target != nil && v.target != w.latest {
			visit(v.target, w.resultBytes(v.target))
		}
	}
	for v := range w.viewers {
		eachKept(v, func(what any, _ int64) { keepers[what]++ })
	}
	for v := range w.viewers {
		add(v, common/int64(len(w.viewers)))
		eachKept(v, func(what any, bytes int64) { add(v, bytes/keepers[what]) })
	}
}

// resultBytes leaves out the rows, which are the node's snapshots, unless results are so rare that those will change meanwhile.
func (w *window) resultBytes(r *result) int64 {
	if w.period > maxLag {
		return 2*r.size() + r.bytes
	}
	return 2 * r.size()
}

func (o *outline) size() int64 {
	const printBytes = 8
	return printBytes * int64(len(o.prints))
}
