package queue

import (
	"container/heap"
	"slices"

	"github.com/tidegate/tidegate/internal/message"
)

// A publish must fit every guarded backlog that it joins, and must not visit them all to find out.
// So each backlog shares its free room among its queues, as a limit on the level of each. A queue
// knows its lowest limit. Only when that is passed is the backlog looked at, and its room shared anew.
// Limits are not stored: whatever they are, a publish is refused exactly if a backlog lacks the room.

// A guard is a reader's part in that.
type guard struct {
	limit      int64
	guardIndex int32
	guardHeap  *byLimit // the one that it is in, if any
}

// guards are a queue's.
type guards struct {
	limits   byLimit
	overfull byLimit // the readers of backlogs that were past their allowance when last looked at
	watched  byLimit // the readers of watched backlogs that have room
	incoming int64   // of the publish that is being checked
}

// level returns the bytes that have ever been added to q, or promised to it.
func (q *queue) level() int64 {
	return q.tail.Bytes + q.delayed.Bytes + q.incoming
}

// free returns the room that b has left, which may be less than none.
func (b *Backlog) free() int64 {
	free := b.allowance
	for _, r := range b.readers {
		free -= r.unread().Bytes
		if r.follows() {
			free -= r.queue.delayed.Bytes + r.queue.incoming
		}
	}
	return free
}

// share sets the limits of b. A queue with many readers gets most of the room, since looking at all of them is dear.
func (b *Backlog) share() {
	weight := func(r *reader) int64 { return int64(len(r.cohort.readers)) }
	free, total := b.free(), int64(0)
	for _, r := range b.readers {
		r.unguard()
		if r.follows() {
			total += weight(r)
		}
	}
	if b.overflows != nil {
		b.note(free < 0)
	}
	for _, r := range b.readers {
		switch q := r.queue; {
		case !b.guarded || !r.follows(), b.overflows != nil && free < 0:
		case b.overflows != nil:
			r.watch(free / total * weight(r))
		case free < 0:
			heap.Push(&q.overfull, r)
		default:
			r.limit = q.level() + free/total*weight(r)
			heap.Push(&q.limits, r)
		}
	}
}

func (r *reader) unguard() {
	if r.guardHeap != nil {
		heap.Remove(r.guardHeap, int(r.guardIndex))
	}
	r.guard = guard{}
}

// Allow says how many bytes b may have before publishes are refused, unless it drops.
func (b *Backlog) Allow(bytes int64) {
	b.allowance = bytes
	shared, limited := int64(0), false
	for _, r := range b.readers {
		if r.guardHeap == &r.queue.limits || r.guardHeap == &r.queue.watched {
			shared, limited = shared+r.limit-r.queue.level(), true
		}
	}
	if limited && shared > b.free() || !limited && b.overflows != nil {
		b.share()
	}
}

// passed returns a backlog whose limit a level has passed, or nil.
func (h byLimit) passed(level int64) *Backlog {
	if len(h) == 0 || h[0].limit >= level {
		return nil
	}
	return h[0].backlog
}

// grown keeps the limits right after q has taken what nobody checked.
func (q *queue) grown() {
	q.reshare(&q.limits)
	q.reshare(&q.watched)
}

func (q *queue) reshare(h *byLimit) {
	for b := h.passed(q.level()); b != nil; b = h.passed(q.level()) {
		b.share()
	}
}

// full returns a backlog that has no room for what is incoming, or nil.
func (q *queue) full() *Backlog {
	for {
		b := q.limits.passed(q.level())
		if len(q.overfull) > 0 {
			b = q.overfull[0].backlog
		}
		if b == nil || b.free() < 0 {
			return b
		}
		b.share()
	}
}

// pastReserve is full for a message that may use a reserve.
func (q *queue) pastReserve(reserve Reserve) *Backlog {
	q.reshare(&q.limits)
	for _, r := range q.overfull {
		if b := r.backlog; b.free()+reserve(b.Owner) < 0 {
			return b
		}
	}
	return nil
}

// A Trial finds out whether messages fit, all of them together. Nothing else may use its set until it ends.
type Trial struct {
	set    *Set
	queues []*queue
}

// Try begins a trial.
func (s *Set) Try() Trial {
	return Trial{set: s}
}

// A Reserve returns by how many bytes a message may take a consumer past its room.
type Reserve func(consumer uint64) int64

// Add counts a message in, and returns the consumer that has no room for it, or zero. The reserve may be nil.
func (t *Trial) Add(m *message.Message, reserve Reserve) (consumer uint64) {
	for _, q := range t.set.index.match(0, m.Subject, m.Rank) {
		if q.incoming == 0 {
			t.queues = append(t.queues, q)
		}
		q.incoming += Cost(m.Size())
		b := q.full()
		if b != nil && reserve != nil {
			b = q.pastReserve(reserve)
		}
		if b != nil {
			return b.Owner
		}
	}
	return 0
}

// End ends the trial.
func (t *Trial) End() {
	for _, q := range t.queues {
		q.incoming = 0
	}
}

// byLimit is a heap of readers, with the lowest limit on top.
type byLimit []*reader

func (h byLimit) Len() int           { return len(h) }
func (h byLimit) Less(i, j int) bool { return h[i].limit < h[j].limit }

func (h byLimit) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].guardIndex, h[j].guardIndex = int32(i), int32(j)
}

func (h *byLimit) Push(x any) {
	r := x.(*reader)
	r.guardHeap, r.guardIndex = h, int32(len(*h))
	*h = append(*h, r)
}

func (h *byLimit) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
