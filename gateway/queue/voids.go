package queue

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/subject"
)

// An entry is void if its reader will never deliver it: it is cancelled, erased, or larger than all of the reader's room.
// Void entries must not push others out. Running totals cannot leave them out, so a cohort that looks
// full counts them before it drops.

// Marks know which messages are cancelled.
type Marks interface {
	Cancelled(name subject.Subject, seq uint64) bool
	AnyAfter(patterns subject.Set, seq uint64) bool
}

// voids is what a cohort knows of its void entries.
type voids struct {
	bytes    int64  // their cost, at the last count
	counted  int64  // the bytes of the queue's tail at that count
	again    int64  // and those that it must pass before the next
	counting uint64 // the turn through which a count that is under way has come, or zero
	misfit   uint64 // no entry that is too large came after this seq
}

// Slack returns by how much a backlog with void entries may pass its room before they are counted again.
// It keeps the work of counting in proportion to what is published.
func Slack(maxBytes int64) int64 {
	return maxBytes / 8
}

// Misfit reports whether a message of the given size is too large for all of the room.
func (l Limits) Misfit(size int64) bool {
	return l.MaxBytes > 0 && Cost(size) > l.MaxBytes
}

func (c *cohort) void(e *Entry, marks Marks) bool {
	return e.Erased || c.Misfit(e.Size) || marks.Cancelled(e.Subject, e.Seq)
}

// room returns what the entries may take, with the void ones. Those still take the disk, so they have a limit too.
func (c *cohort) room() int64 {
	const voidBytes = 1 << 30
	return c.MaxBytes + min(c.voids.bytes, max(c.MaxBytes, voidBytes))
}

// overfull reports whether the last count has found too much past a position.
func (c *cohort) overfull(from position) bool {
	return c.MaxBytes > 0 && c.voids.counting == 0 && c.voids.counted-from.Bytes > c.room()
}

// mustCount reports whether there may be too much past a position.
func (c *cohort) mustCount(q *queue, from position) bool {
	return c.voids.counting != 0 || c.MaxBytes > 0 && q.tail.Bytes > c.voids.again && q.tail.Bytes-from.Bytes > c.room()
}

// count goes on counting the void entries, and reports whether it is done.
func (c *cohort) count(records history.Records, q *queue, marks Marks, budget *Budget) (done bool) {
	v, from := &c.voids, c.needed(q)
	if v.counting == 0 {
		v.bytes, v.counted = 0, q.tail.Bytes
		if v.misfit <= from.through && q.erased == 0 && !marks.AnyAfter(subject.Set{q.selector.pattern}, 0) {
			return true
		}
	}
	done = true
	q.walk(records, max(v.counting, from.turn), func(e *Entry) bool {
		if e.end.Bytes > v.counted {
			return false
		}
		if v.counting = e.Turn(); c.void(e, marks) {
			v.bytes += Cost(e.Size)
		}
		done = budget.Spend(1)
		return done
	})
	if done {
		v.counting, v.again = 0, v.counted+Slack(c.MaxBytes)
	}
	return done
}

// MisfitAfter reports whether a message that is too large may have joined the backlog after a seq.
func (b *Backlog) MisfitAfter(seq uint64) bool {
	for _, r := range b.readers {
		if r.cohort.voids.misfit > seq && r.unread().Bytes > r.cohort.MaxBytes {
			return true
		}
	}
	return false
}
