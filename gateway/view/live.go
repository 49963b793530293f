package view

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/clock"
)

const (
	// minPeriod lets changes gather, since each result costs a write for each viewer.
	minPeriod = 30 * time.Millisecond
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
	table     *table
	scheduler Scheduler
	audience  audience
	baseBytes int64        // with no row and no reader
	weight    atomic.Int64 // its memory, with its part of the table's

	cancel context.CancelFunc
	done   chan struct{}

	// Its goroutine only.
	ranking    ranking
	holding    holding
	tableShare int64
	restUntil  time.Time // no window gets another result before then
	owing      bool      // some have been passed over for that reason
	nextExpiry int64     // of the table
}

func startQuery(s spec, t *table, scheduler Scheduler, b *budget) *liveQuery {
	ctx, cancel := context.WithCancel(context.Background())
	q := &liveQuery{spec: s, table: t, scheduler: scheduler, holding: holding{budget: b}, cancel: cancel, done: make(chan struct{})}
	q.baseBytes = int64(queryBytes + s.where.Size() + s.patterns.IndexSize())
	q.audience.init(s.period)
	q.account(0)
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
	q.table.mu.Lock()
	defer q.table.mu.Unlock()
	if q.ranking.matcher != nil {
		q.ranking.matcher.release()
	}
	q.table.account()
}

// round brings the audience up to date in short steps, each in a turn of its payer.
func (q *liveQuery) round(ctx context.Context) {
	for done := false; !done && ctx.Err() == nil; {
		_ = q.scheduler.Scan(ctx, q.audience.payer(), func() error { // it fails only when ctx ends
			done = q.step()
			return nil
		})
		if !done {
			runtime.Gosched()
		}
	}
}

// step reports whether it has reached the latest commit, and so has served the audience.
func (q *liveQuery) step() (done bool) {
	demand := q.audience.demand()
	finish := q.catchUp(&demand)
	if finish == nil {
		q.account(q.audience.bytes())
		return false
	}
	finish()

	began := time.Now()
	q.owing = began.Before(q.restUntil)
	for _, w := range demand.windows {
		if !q.owing || w.latest == nil {
			q.audience.show(w, w.next(&q.ranking), demand.joins)
		}
	}
	if !q.owing {
		q.restUntil = restEnd(began, max(q.period, restFactor*time.Since(began)))
	}
	if len(demand.windows) == 0 {
		q.restUntil = time.Time{}
	}
	q.account(q.audience.bytes())
	return true
}

// restEnd has the queries with the shortest rest wake together, while the changed rows are in the processor's cache.
func restEnd(began time.Time, rest time.Duration) time.Time {
	end := began.Add(rest)
	if rest > minPeriod {
		return end
	}
	return end.Add(end.Round(minPeriod).Sub(end)) // Round alone would drop the monotonic clock
}

// catchUp is the part of a step that needs the table. It returns the rest, or nil if there is more to do first.
func (q *liveQuery) catchUp(d *demand) (finish func()) {
	t, r := q.table, &q.ranking
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.account()
	if r.matcher == nil {
		r.matcher = newMatcher(t, q.where, q.order)
	}
	current := t.advance() && r.catchUp(time.Now().Add(stepTime))
	q.tableShare, q.nextExpiry = r.matcher.share(), t.nextExpiry
	if !current {
		return nil
	}
	if len(d.pages) > 0 {
		q.audience.answer(d.pages, r.matching())
	}
	return r.prepare(d.ranks(r.total()))
}

func (q *liveQuery) account(audienceBytes int64) {
	own := q.baseBytes + q.ranking.bytes() + audienceBytes
	q.weight.Store(own + q.tableShare)
	q.holding.set(own)
}

// wait rests, and then returns once there is something to do. A reader who joins need not wait for either.
func (q *liveQuery) wait(ctx context.Context, changed <-chan struct{}) {
	rest := maxLag
	if !q.restUntil.IsZero() {
		rest = min(time.Until(q.restUntil), maxLag)
	}
	timer := time.NewTimer(rest)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-q.audience.joined:
		return
	case <-ctx.Done():
	}
	if q.owing {
		return
	}
	if q.nextExpiry != never {
		timer.Reset(min(clock.Until(time.UnixMilli(q.nextExpiry)), maxLag)) // the clock may be set meanwhile
	}
	select {
	case <-changed:
	case <-timer.C:
	case <-q.audience.joined:
	case <-ctx.Done():
	}
}
