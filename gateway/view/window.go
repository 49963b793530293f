package view

import (
	"slices"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
)

// keptSteps is how many results a viewer may be behind, and still be sent the same patches as the others.
const keptSteps = 8

var errTooManyRows = fault.Errorf(fault.TooLarge, `the query has more than %d rows; give a "limit", or narrow it`, push.MaxWindowRows)

type windowKey struct {
	offset, limit int
	patched       bool
}

// A window is one stretch of a query's rows, and the viewers who see it. Its audience's lock
// guards it, but the query's goroutine, which alone changes latest, may read that without.
type window struct {
	windowKey
	viewers map[*Viewer]struct{}
	latest  *result // nil at first
	steps   []*step // the last few, oldest first
}

// An outline is what a viewer has, without the rows themselves, so that a slow one keeps no old values in memory.
type outline struct {
	prints []uint64 // the fingerprints of the rows
	total  int
}

// A result is a window at the end of some commit. It never changes.
type result struct {
	*outline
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
	next := &result{outline: &outline{prints: make([]uint64, len(entries)), total: r.total()}, rows: make([]*push.Encoded, len(entries))}
	for i := range entries {
		next.rows[i], next.prints[i] = entries[i].message, entries[i].fingerprint()
		next.bytes += int64(entries[i].message.Size())
	}
	if last != nil {
		next.step = stepBetween(last.outline, next)
		if w.patched {
			next.step.patch(last.rows)
		}
	}
	return next
}

// advance makes next the latest result, and reports whether it was not.
func (w *window) advance(next *result) bool {
	if next == w.latest {
		return false
	}
	w.latest = next
	if len(w.steps) == keptSteps {
		w.steps = slices.Delete(w.steps, 0, 1)
	}
	if next.step != nil {
		w.steps = append(w.steps, next.step)
	}
	return true
}

// stepFrom returns the next step for a viewer, or nil if one must be made for it alone.
func (w *window) stepFrom(has *outline) *step {
	if has == nil {
		return stepBetween(nil, w.latest)
	}
	for _, s := range w.steps {
		if s.from == has {
			return s
		}
	}
	return nil
}

// bytes returns what only w and its viewers may be keeping in memory. Its rows are
// the node's snapshots, unless its results are rare or a viewer is in the middle of one.
func (w *window) bytes(rare bool) (bytes int64) {
	var current *outline
	if w.latest != nil {
		current, bytes = w.latest.outline, 2*w.latest.size()
	}
	if current != nil && rare {
		bytes += w.latest.bytes
	}
	pinned := make(map[*outline]int64) // by the result that it belongs to
	for _, s := range w.steps {
		pinned[s.from] = s.from.size() + s.bytes
	}
	for v := range w.viewers {
		if v.has != nil && v.has != current {
			pinned[v.has] = max(pinned[v.has], v.has.size())
		}
		if v.step != nil && v.step.to != current {
			pinned[v.step.to] = max(pinned[v.step.to], v.step.to.size()+v.step.bytes)
		}
	}
	for _, n := range pinned {
		bytes += n
	}
	return bytes
}

func (o *outline) size() int64 {
	const printBytes = 8
	return printBytes * int64(len(o.prints))
}
