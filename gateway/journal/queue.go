package journal

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tidegate/tidegate/internal/entry"
)

const (
	queueBytes = 64 << 20 // accepted and not yet answered
	groupBytes = 1 << 20  // a larger entry is a group by itself
)

// A Queue is where a [Journal] keeps the entries that it has accepted. Whatever arrives
// while one group is being made durable goes into the next.
type Queue struct {
	room    *semaphore.Weighted
	arrived chan struct{}

	mu      sync.Mutex
	waiting []proposal
	closed  bool
}

type proposal struct {
	entry entry.Entry
	size  int64
	done  func(entry.Outcome)
}

// NewQueue returns an empty queue.
func NewQueue() *Queue {
	return &Queue{room: semaphore.NewWeighted(queueBytes), arrived: make(chan struct{}, 1)}
}

// Append is [Journal.Append].
func (q *Queue) Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error {
	size := min(e.Size(), queueBytes)
	if err := q.room.Acquire(ctx, size); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		q.room.Release(size)
		return ErrStopped
	}
	q.waiting = append(q.waiting, proposal{entry: e, size: size, done: done})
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
	g, n := Group{queue: q}, 0
	for ; n < len(q.waiting) && (n == 0 || g.size+q.waiting[n].size <= groupBytes); n++ {
		g.size += q.waiting[n].size
	}
	g.proposals, q.waiting = q.waiting[:n:n], q.waiting[n:]
	if len(q.waiting) > 0 {
		q.signal()
	} else {
		q.waiting = nil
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
	queue     *Queue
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
	first = Group{queue: g.queue, proposals: g.proposals[:n]}
	for _, p := range first.proposals {
		first.size += p.size
	}
	return first, Group{queue: g.queue, proposals: g.proposals[n:], size: g.size - first.size}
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
	g.queue.room.Release(g.size)
}
