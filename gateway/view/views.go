// Package view keeps the results of queries on the snapshots current.
//
// Each level is shared by all who need the same. A table holds the rows that some patterns select, and the
// values that have been taken from them. A live query knows where each row of a table stands, and keeps
// the few around its windows in order. A window is one stretch of those, and says how it changes.
// A viewer only points to the last result that its subscriber was sent.
package view

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Scheduler runs a bounded step in a payer's turn, and charges the payer for it.
type Scheduler interface {
	Scan(ctx context.Context, payer fair.Payer, step func() error) error
}

// lingerTime keeps a query that nobody reads, for one who scrolls back, reloads or asks for the next page.
const lingerTime = 15 * time.Second

var errStopping = fault.Errorf(fault.Unavailable, "the server is stopping; retry")

// Views are the queries of one node.
type Views struct {
	hub       *fanout.Hub
	counters  *fanout.Counters
	scheduler Scheduler
	budget    budget

	mu      sync.Mutex // taken before a query's
	tables  map[string]*table
	queries map[queryKey]*liveQuery
	stopped bool
}

// A spec is all that decides what a live query does.
type spec struct {
	patterns subject.Set
	where    *query.Filter
	order    query.Order
	region   int           // the offsets that it serves, in units of regionRows
	period   time.Duration // the least time between results
}

// regionRows keeps windows that are far apart in different queries, or one would sort all that lies between them.
const regionRows = 4096

type queryKey struct {
	patterns, where, order string
	region                 int
	period                 time.Duration
}

func (s spec) key() queryKey {
	return queryKey{s.patterns.Key(), s.where.Key(), s.order.Key(), s.region, s.period}
}

// New returns the views of a hub, which may take so many bytes of memory while [Views.Run] runs.
func New(hub *fanout.Hub, counters *fanout.Counters, scheduler Scheduler, maxBytes int64) *Views {
	return &Views{
		hub: hub, counters: counters, scheduler: scheduler, budget: budget{limit: maxBytes, exceeded: make(chan struct{}, 1)},
		tables: make(map[string]*table), queries: make(map[queryKey]*liveQuery),
	}
}

// Open starts a subscription to a window and adds its first frame to out. Its results follow when they are ready.
func (vs *Views) Open(id int64, want push.Subscribe, waker push.Waker, out *push.Buffer) (*Viewer, error) {
	v := &Viewer{id: id, payer: want.Payer, waker: waker, counters: vs.counters}
	if len(want.Window.Have) > 0 {
		v.has = &outline{prints: want.Window.Have}
	}
	s := spec{want.Patterns, want.Where, want.Window.Order, want.Window.Offset / regionRows, max(want.Conflate, minPeriod)}
	err := vs.join(s, want.Payer, func(a *audience) {
		a.addViewer(v, windowKey{want.Window.Offset, want.Window.Limit, want.Delta})
	})
	if err != nil {
		return nil, err
	}
	v.patterns = want.Patterns
	vs.counters.Subscriptions.Add(1)
	out.Notice(push.Notice{Op: "subscribed", ID: id})
	return v, nil
}

// join finds or starts a query, and has add put a reader among its audience.
func (vs *Views) join(s spec, payer fair.Payer, add func(*audience)) error {
	key := s.key()
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if vs.stopped {
		return errStopping
	}
	t := vs.tables[key.patterns]
	if t == nil {
		var err error
		if t, err = newTable(vs.hub, s.patterns, payer, &vs.budget); err != nil {
			return err
		}
		vs.tables[key.patterns] = t
	}
	q := vs.queries[key]
	if q == nil {
		t.queries.Add(1)
		q = startQuery(s, t, vs.scheduler, &vs.budget)
		vs.queries[key] = q
	}
	add(&q.audience)
	return nil
}

// Run drops the queries that nobody reads and keeps to the budget, until ctx ends. It then ends all of them.
func (vs *Views) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			vs.dropUnread(time.Now().Add(-lingerTime))
			vs.chargeLightest()
		case <-vs.budget.exceeded:
			vs.makeRoom()
		case <-ctx.Done():
			vs.stop()
			return
		}
	}
}

func (vs *Views) stop() {
	vs.mu.Lock()
	vs.stopped = true
	vs.mu.Unlock()
	for _, q := range vs.all() {
		q.audience.dismiss(errStopping, func(fair.Payer) bool { return true })
		vs.dropIfUnread(q, time.Now())
	}
}

// Size returns the number of queries, and the memory that they take.
func (vs *Views) Size() (queries int, bytes int64) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return len(vs.queries), vs.budget.used.Load()
}

func (vs *Views) all() []*liveQuery {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return slices.Collect(maps.Values(vs.queries))
}

func (vs *Views) dropUnread(since time.Time) {
	for _, q := range vs.all() {
		vs.dropIfUnread(q, since)
	}
}

// dropIfUnread ends a query that has had no reader after a time, and its table with the last of them.
func (vs *Views) dropIfUnread(q *liveQuery, since time.Time) {
	vs.mu.Lock()
	if !q.audience.emptySince(since) {
		vs.mu.Unlock()
		return
	}
	key := q.key()
	delete(vs.queries, key)
	last := q.table.queries.Add(-1) == 0
	if last {
		delete(vs.tables, key.patterns)
	}
	vs.mu.Unlock()

	q.stop()
	if last {
		q.table.close()
	}
}
