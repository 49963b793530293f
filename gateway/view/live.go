package view

import (
	"context"
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
)

const (
	// minPeriod lets changes gather, since each result costs a write for each viewer.
	minPeriod = 20 * time.Millisecond
	// maxLag bounds how long a query that owes no result leaves its table alone, which keeps old values in memory meanwhile.
	maxLag = time.Second
	// stepTime is about how long a query may keep its payer's turn and its table's lock. It is just
	// under what Go gives any busy goroutine, so a new query gets an equal share and is seldom stopped with the lock.
	stepTime = 8 * time.Millisecond
	// restFactor makes a very large window rest so many times as long as its result took.
	restFactor = 4

	queryBytes = 8 << 10 // with its goroutine
)

// A liveQuery is the goroutine that keeps one ranking current, and gives its audience the results.
type liveQuery struct {
	spec
	key       queryKey
	table     *table
	scheduler Scheduler
	audience  *audience
	baseBytes int64        // with no row and no reader
	ownBytes  atomic.Int64 // without its windows and its table

	cancel context.CancelFunc
	done   chan struct{}

	// Its goroutine only.
	ranking    ranking
	holding    holding
	restUntil  time.Time // no window wants another result before then
	dueAt      time.Time // when a window that was passed over has rested; zero if none was
	nextExpiry int64     // of the table
}

func startQuery(key queryKey, s spec, t *table, scheduler Scheduler, b *budget) *liveQuery {
	ctx, cancel := context.WithCancel(context.Background())
	q := &liveQuery{
		spec: s, key: key, table: t, audience: newAudience(b), scheduler: scheduler, holding: holding{budget: b}, cancel: cancel, done: make(chan struct{}),
	}
	q.baseBytes = int64(queryBytes + s.where.Size() + s.patterns.IndexSize())
	q.account()
	go q.run(ctx)
	return q
}

// stop returns once q has given up its memory.
func (q *liveQuery) stop() {
	q.cancel()
	<-q.done
}

func (q *liveQuery) run(ctx context.Context) {
	defer close(q.done)
	defer q.release()
	select {
	case <-q.audience.joined:
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		changed := *q.table.changed.Load()
		q.round(ctx)
		q.wait(ctx, changed)
	}
}

func (q *liveQuery) release() {
	q.holding.set(0)
	q.audience.account()
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	if q.ranking.matcher != nil {
		q.ranking.matcher.release()
		q.ranking.matcher = nil
	}
	q.table.account()
}

// round brings the audience up to date in short steps, each in a turn of its payer.
func (q *liveQuery) round(ctx context.Context) {
	for done, yielded := false, time.Now(); !done && ctx.Err() == nil; {
		_ = q.scheduler.Scan(ctx, q.audience.payer(), func() error { // it fails only when ctx ends
			done = q.step()
			q.account()
			return nil
		})
		if !done && time.Since(yielded) >= stepTime {
			runtime.Gosched()
			yielded = time.Now()
		}
	}
}

// step reports whether it has reached the latest commit, and so has served the audience.
func (q *liveQuery) step() (done bool) {
	demand := q.audience.demand()
	rest, done := q.catchUp(&demand)
	rest()
	if !done {
		return false
	}
	now := time.Now()
	q.dueAt, q.restUntil = time.Time{}, now.Add(maxLag)
	for _, w := range demand.windows {
		q.serve(w, now, demand.joins)
		if w.restUntil.Before(q.restUntil) {
			q.restUntil = w.restUntil
		}
	}
	return true
}

// serve gives a window its next result. While it rests, only viewers who have just joined get one.
func (q *liveQuery) serve(w *window, now time.Time, joins uint64) {
	changed, newcomers := w.seen != q.ranking.seen, w.lastJoin.Load() > w.served
	w.served = joins
	if changed && !now.Before(w.restUntil) {
		began := time.Now()
		next := w.next(&q.ranking)
		w.link(next)
		q.audience.show(w, next, true, joins)
		w.seen, w.restUntil = q.ranking.seen, restEnd(now, max(w.period, restFactor*time.Since(began)))
		return
	}
	if newcomers {
		q.audience.show(w, w.next(&q.ranking), false, joins)
	}
	if changed && (q.dueAt.IsZero() || w.restUntil.Before(q.dueAt)) {
		q.dueAt = w.restUntil
	}
}

// restEnd has the queries with the shortest rest wake together, while the changed rows are in the processor's cache.
func restEnd(began time.Time, rest time.Duration) time.Time {
	end := began.Add(rest)
	if rest > minPeriod {
		return end
	}
	return end.Add(end.Round(minPeriod).Sub(end)) // Round alone would drop the monotonic clock
}

// catchUp is the part of a step that needs the table. It returns what is to be done without that, and whether the ranking is then current.
func (q *liveQuery) catchUp(d *demand) (rest func(), done bool) {
	t, r := q.table, &q.ranking
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.matcher == nil {
		r.matcher = newMatcher(t, q.where, q.order)
	}
	defer func() {
		t.account()
		q.nextExpiry = t.nextExpiry
	}()
	if d.empty() { // it only lets go of old values
		return func() {}, t.loading || t.advance()
	}
	if !t.advance() || !r.catchUp(time.Now().Add(stepTime)) {
		return r.judgeCostly, false
	}
	if len(d.pages) > 0 {
		q.audience.answer(d.pages, r.matching())
	}
	return r.prepare(d.ranks(r.total())), true
}

func (q *liveQuery) account() {
	own := q.baseBytes + q.ranking.bytes()
	q.ownBytes.Store(own)
	q.holding.set(own)
	q.audience.account()
}

// wait rests, and then returns once there is something to do. A reader who joins need not wait for either.
func (q *liveQuery) wait(ctx context.Context, changed <-chan struct{}) {
	timer := time.NewTimer(time.Until(q.restUntil))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-q.audience.joined:
		return
	case <-ctx.Done():
	}
	timer.Reset(q.untilDue())
	select {
	case <-changed:
	case <-timer.C:
	case <-q.audience.joined:
	case <-ctx.Done():
	}
}

// untilDue returns how long the query may sleep if nothing is published.
func (q *liveQuery) untilDue() time.Duration {
	sleep := time.Duration(math.MaxInt64)
	if q.nextExpiry != never {
		sleep = min(clock.Until(time.UnixMilli(q.nextExpiry)), maxLag) // the clock may be set meanwhile
	}
	if !q.dueAt.IsZero() {
		sleep = min(sleep, time.Until(q.dueAt))
	}
	return sleep
}
