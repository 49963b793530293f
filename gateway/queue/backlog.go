package queue

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
)

// A Backlog is the messages that one consumer has not read. A [Set] changes it. It must not be copied.
type Backlog struct {
	Owner uint64 // the consumer

	readers   []*reader
	guarded   bool      // a publish that does not fit is refused
	allowance int64     // the bytes that it may then have
	overflows Overflows // nil unless it is watched
}

// A reader is a consumer's place in one queue.
type reader struct {
	backlog *Backlog
	queue   *queue
	cohort  *cohort

	since  uint64 // the newest turn when it joined
	at     position
	end    *position // where it stops, if the consumer no longer selects the queue
	taken  Load      // entries past at that were taken out of turn, because they had expired or were cancelled
	swept  moment    // how far it has looked for the expired
	sifted uint64    // and the turn through which [Backlog.Sift] has looked
	erased uint64    // the queue's count of erased entries when that last began

	// These are not stored.
	guard
	cohortIndex int32
}

// A moment is a place in an index by time.
type moment struct {
	time int64
	id   uint64
}

// follows reports whether r can get more than it has.
func (r *reader) follows() bool {
	return r.end == nil && r.queue.open()
}

func (r *reader) last() position {
	if r.end != nil {
		return *r.end
	}
	return r.queue.tail
}

// floor returns r's position once it has passed what its cohort has dropped.
func (r *reader) floor() position {
	floor := later(later(r.at, r.queue.head), r.cohort.floor)
	if r.end != nil && floor.Count > r.end.Count {
		return *r.end
	}
	return floor
}

func (r *reader) unread() Load {
	return r.last().minus(r.floor().Load).minus(r.taken)
}

func (r *reader) moveTo(p position) {
	r.at = p
	heap.Fix(&r.cohort.readers, int(r.cohortIndex))
}

func (r *reader) takenAddress(turn uint64) history.Address {
	return history.Address{Kind: history.Taken, Owner: r.backlog.Owner, A: r.queue.id, B: turn}
}

// hasTaken reports whether an entry was taken out of turn.
func (r *reader) hasTaken(records history.Records, e *Entry) bool {
	return r.taken.Count > 0 && records.Get(r.takenAddress(e.end.turn), func(*record.Reader) {})
}

// take removes an unread entry, wherever it is. The reader must have caught up.
func (r *reader) take(b *history.Batch, e *Entry) {
	if e.end.Count == r.at.Count+1 {
		r.moveTo(e.end)
		return
	}
	r.taken = r.taken.plus(loadOf(e.Size))
	b.Put(r.takenAddress(e.end.turn), e)
}

// pass moves r past an entry that was taken out of turn.
func (r *reader) pass(b *history.Batch, e *Entry) {
	b.Remove(r.takenAddress(e.end.turn))
	r.taken = r.taken.minus(loadOf(e.Size))
	r.moveTo(e.end)
}

// Unread returns the messages that are due. It may count too few until [Backlog.CatchUp] is done.
func (b *Backlog) Unread() (sum Load) {
	for _, r := range b.readers {
		sum = sum.plus(r.unread())
	}
	return sum
}

// Delayed returns the messages whose time has not come.
func (b *Backlog) Delayed() (sum Load) {
	for _, r := range b.readers {
		if r.follows() {
			sum = sum.plus(r.queue.delayed)
		}
	}
	return sum
}

// Missed returns how many messages were dropped and are yet to be counted. It may count too many
// until [Backlog.CatchUp] is done, and then reports that it is not sure.
func (b *Backlog) Missed() (n uint64, sure bool) {
	sure = true
	for _, r := range b.readers {
		behind := r.floor().Count - r.at.Count
		n, sure = n+behind, sure && (behind == 0 || r.taken.Count == 0)
	}
	return n, sure
}

// Closing reports whether it still reads a queue that the consumer no longer selects. That holds
// back all of the queue, so the consumer must read on even if it has no worker.
func (b *Backlog) Closing() bool {
	return slices.ContainsFunc(b.readers, func(r *reader) bool { return r.end != nil })
}

// Leaving returns how many unread messages it has in such queues.
func (b *Backlog) Leaving() (n uint64) {
	for _, r := range b.readers {
		if r.end != nil {
			n += r.unread().Count
		}
	}
	return n
}

// Urgency returns the rank of the queue that is read next, if there is an unread message.
func (b *Backlog) Urgency() (best message.Rank, found bool) {
	for _, r := range b.readers {
		if rank := r.queue.selector.rank; (!found || rank < best) && r.unread().Count > 0 {
			best, found = rank, true
		}
	}
	return best, found
}

// Queues appends the ids of the queues that it reads.
func (b *Backlog) Queues(ids []uint64) []uint64 {
	for _, r := range b.readers {
		ids = append(ids, r.queue.id)
	}
	return ids
}

// Awaits reports whether a message that was not delayed is among the unread.
func (b *Backlog) Awaits(records history.Records, m *message.Message) bool {
	return slices.ContainsFunc(b.readers, func(r *reader) bool {
		q := r.queue
		return m.Seq > r.floor().through && m.Seq <= r.last().through && q.selector.pattern.Match(m.Subject) && q.holds(records, m)
	})
}

// CatchUp moves the readers past what their cohorts have dropped, and returns how many messages that is.
func (b *Backlog) CatchUp(batch *history.Batch, budget *Budget) (missed uint64) {
	for _, r := range b.readers {
		floor := r.floor()
		if r.taken.Count > 0 {
			batch.Walk(r.takenAddress(r.at.turn+1), func(at history.Address, stored *record.Reader) bool {
				e := readEntry(stored, at.B)
				if at.A != r.queue.id || e.end.Count > min(later(floor, r.at).Count+1, r.last().Count) {
					return false
				}
				missed += e.end.Count - 1 - r.at.Count
				r.pass(batch, &e)
				return budget.Spend(1)
			})
		}
		if r.at.Count < floor.Count && (*budget > 0 || r.taken.Count == 0) {
			missed += floor.Count - r.at.Count
			r.moveTo(floor)
		}
	}
	return missed
}

// Peek returns, in turn, up to n unread entries past a turn.
func (b *Backlog) Peek(records history.Records, after uint64, n int) (entries []Entry) {
	for _, r := range b.readers {
		if r.unread().Count == 0 {
			continue
		}
		wanted, last := len(entries)+n, r.last().turn
		if len(entries) == n {
			last = min(last, entries[n-1].Turn())
		}
		r.queue.walk(records, max(after, r.floor().turn), func(e *Entry) bool {
			if e.Turn() <= last && !r.hasTaken(records, e) {
				entries = append(entries, *e)
			}
			return e.Turn() < last && len(entries) < wanted
		})
		slices.SortFunc(entries, func(x, y Entry) int { return cmp.Compare(x.Turn(), y.Turn()) })
		entries = slices.CompactFunc(entries, isCopy)
		entries = entries[:min(n, len(entries))]
	}
	return entries
}
