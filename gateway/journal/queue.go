package journal

import (
	"context"
	"sync"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fair"
)

// The bytes of entries that are accepted and not yet answered.
const (
	queueBytes = 32 << 20
	laneBytes  = 8 << 20
	leastBytes = 64 << 10 // what a lane may have even if the queue is full
)

// A Queue is where a [Journal] keeps the entries that it has accepted. Whatever arrives
// while one group is being made durable goes into the next, if there is room.
//
// Each payer has two lanes, one of them for urgent entries. The lanes share the room, and the places in a group, evenly.
type Queue struct {
	arrived chan struct{}

	mu       sync.Mutex
	lanes    map[laneKey]*lane // those that hold something
	schedule schedule
	held     int64
	accepted uint64        // counts the entries
	freed    chan struct{} // closed when there is more room; nil if nobody waits for that
	barrier  *barrier      // one that no group has been taken since; may be nil
	closed   bool
}

type barrier struct {
	passed chan struct{}
	err    error
}

type proposal struct {
	entry  entry.Entry
	lane   *lane
	number uint64
	size   int64
	done   func(entry.Outcome)
}

// NewQueue returns an empty queue.
func NewQueue() *Queue {
	return &Queue{lanes: make(map[laneKey]*lane), arrived: make(chan struct{}, 1)}
}

// Append is [Journal.Append].
func (q *Queue) Append(ctx context.Context, e entry.Entry, done func(entry.Outcome)) error {
	var key laneKey
	charged, ok := e.(entry.Charged)
	if ok {
		key.payer, e = charged.Payer, charged.Entry
	}
	if urgent, ok := e.(entry.Urgent); ok {
		key.urgent, e = true, urgent.Entry
	}
	size := e.Size()

	q.mu.Lock()
	defer q.mu.Unlock()
	if charged.Impatient && !q.hasRoom(key, size) {
		var cancel context.CancelFunc
		ctx, cancel = fair.Impatient(ctx)
		defer cancel()
	}
	if err := q.awaitRoom(ctx, key, size); err != nil {
		return err
	}
	q.accept(key, proposal{entry: e, size: size, done: done})
	return nil
}

// Barrier waits for an [entry.Barrier] that is taken after the call. All who wait at the same time share one.
func (q *Queue) Barrier(ctx context.Context) error {
	b := q.nextBarrier()
	if b == nil {
		return ErrStopped
	}
	select {
	case <-b.passed:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *Queue) nextBarrier() *barrier {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.barrier == nil && !q.closed {
		b := &barrier{passed: make(chan struct{})}
		q.barrier = b
		q.accept(laneKey{urgent: true}, proposal{entry: entry.Barrier{}, done: func(o entry.Outcome) {
			b.err = o.Err
			close(b.passed)
		}})
	}
	return q.barrier
}

// The callers of accept, hasRoom, awaitRoom and wakeAppenders hold mu.

func (q *Queue) accept(key laneKey, p proposal) {
	l := q.lanes[key]
	if l == nil {
		l = &lane{laneKey: key, twin: q.lanes[laneKey{key.payer, !key.urgent}]}
		if l.twin != nil {
			l.twin.twin = l
		}
		q.lanes[key] = l
	}
	q.accepted++
	q.held, l.held = q.held+p.size, l.held+p.size
	l.unanswered++
	p.lane, p.number = l, q.accepted
	q.schedule.add(p)
	q.signal()
}

// hasRoom lets a lane go past its share by one entry, so that none is too large ever to get in.
func (q *Queue) hasRoom(key laneKey, size int64) bool {
	share := int64(laneBytes)
	if q.held >= queueBytes {
		share = max(leastBytes, min(share, queueBytes/int64(len(q.lanes))))
	}
	l := q.lanes[key]
	return (l == nil || l.held < share) && (size <= leastBytes || q.held < 2*queueBytes)
}

// awaitRoom releases mu meanwhile.
func (q *Queue) awaitRoom(ctx context.Context, key laneKey, size int64) error {
	for !q.closed {
		if q.hasRoom(key, size) {
			return nil
		}
		if q.freed == nil {
			q.freed = make(chan struct{})
		}
		freed := q.freed
		q.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
		q.mu.Lock()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return ErrStopped
}

// release gives back the room of entries that have been answered.
func (q *Queue) release(answered []proposal) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, p := range answered {
		l := p.lane
		q.held, l.held = q.held-p.size, l.held-p.size
		l.unanswered--
		if l.unanswered > 0 {
			continue
		}
		delete(q.lanes, l.laneKey)
		if l.twin != nil {
			l.twin.twin = nil
		}
	}
	q.wakeAppenders()
}

func (q *Queue) wakeAppenders() {
	if q.freed != nil {
		close(q.freed)
		q.freed = nil
	}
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
	q.barrier = nil
	g := Group{queue: q, proposals: q.schedule.nextGroup()}
	if !q.schedule.empty() {
		q.signal()
	}
	return g
}

// Waiting reports whether any entry has yet to be taken.
func (q *Queue) Waiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.schedule.empty()
}

// Held is [Journal.Held].
func (q *Queue) Held() map[fair.Payer]int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	held := make(map[fair.Payer]int64, len(q.lanes))
	for key, l := range q.lanes {
		held[key.payer] += l.held
	}
	return held
}

// Close refuses further entries. Those that wait can still be taken.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.wakeAppenders()
}

// Abandon closes the queue and fails the entries that wait.
func (q *Queue) Abandon() {
	q.Close()
	for g := q.Take(); !g.Empty(); g = q.Take() {
		g.Fail()
	}
}
