package journal

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tidegate/tidegate/internal/entry"
)

const (
	queueBytes  = 64 << 20 // accepted and not yet answered
	urgentBytes = 8 << 20  // the same, of urgent entries
	groupBytes  = 1 << 20  // a larger entry is a group by itself
)

// A Queue is where a [Journal] keeps the entries that it has accepted. Whatever arrives
// while one group is being made durable goes into the next.
//
// Urgent entries have a lane of their own. While both lanes have entries, groups come from them in turn.
type Queue struct {
	arrived chan struct{}

	mu             sync.Mutex
	normal, urgent lane
	last           *lane // of the last group
	closed         bool
}

type lane struct {
	room    *semaphore.Weighted
	size    int64
	waiting []proposal
}

func newLane(size int64) lane {
	return lane{room: semaphore.NewWeighted(size), size: size}
}

type proposal struct {
	entry entry.Entry
	size  int64
	done  func(entry.Outcome)
}

// NewQueue returns an empty queue.
func NewQueue() *Queue {
	return &Queue{normal: newLane(queueBytes), urgent: newLane(urgentBytes), arrived: make(chan struct{}, 1)}
}

// Append is [Journal.Append].
func (q *Queue) Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error {
	l := &q.normal
	if urgent, ok := e.(entry.Urgent); ok {
		l, e = &q.urgent, urgent.Entry
	}
	size := min(e.Size(), l.size)
	if err := l.room.Acquire(ctx, size); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		l.room.Release(size)
		return ErrStopped
	}
	l.waiting = append(l.waiting, proposal{entry: e, size: size, done: done})
	q.signal()
	return nil
}

func (q *Queue) signal() {
	select {
	case q.arrived <- struct{}{}:
	default:
	}
}

// Arrived is ready when Take may have something to give.
func (q *Queue) Arrived() <-chan struct{} {
	return q.arrived
}

// Take removes the next group, which may be empty. The caller must answer it or fail it.
func (q *Queue) Take() Group {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := &q.normal
	if len(q.urgent.waiting) > 0 && (q.last != &q.urgent || len(l.waiting) == 0) {
		l = &q.urgent
	}
	g, n := Group{lane: l}, 0
	for ; n < len(l.waiting) && (n == 0 || g.size+l.waiting[n].size <= groupBytes); n++ {
		g.size += l.waiting[n].size
	}
	q.last, g.proposals, l.waiting = l, l.waiting[:n:n], l.waiting[n:]
	if len(l.waiting) == 0 {
		l.waiting = nil
	}
	if len(q.normal.waiting)+len(q.urgent.waiting) > 0 {
		q.signal()
	}
	return g
}

// Close refuses further entries. Those that wait can still be taken.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}

// Abandon closes the queue and fails the entries that wait.
func (q *Queue) Abandon() {
	q.Close()
	for g := q.Take(); !g.Empty(); g = q.Take() {
		g.Fail()
	}
}

// A Group is entries that were taken together, and those who wait for them. The zero value is empty.
type Group struct {
	lane      *lane
	proposals []proposal
	size      int64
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
	first = Group{lane: g.lane, proposals: g.proposals[:n]}
	for _, p := range first.proposals {
		first.size += p.size
	}
	return first, Group{lane: g.lane, proposals: g.proposals[n:], size: g.size - first.size}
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
	clear(g.proposals)
	g.lane.room.Release(g.size)
}
