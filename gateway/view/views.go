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

// A spec is a query, without a window.
type spec struct {
	patterns subject.Set
	where    *query.Filter
	order    query.Order
}

type queryKey struct {
	patterns, where, order string
	offsets                span      // of the windows that it serves
	only                   windowKey // or its one window
}

// regions are the widths of the offsets that one query may serve. Were its windows far apart, it would have to sort all between them.
var regions = []int{4096, 256, 16}

// The windows of a query are all served in the turns of one payer, so another must not be able to add much to that.
const maxSharedWindows, maxSharedRows = 64, 256

// keys returns the queries that could serve a window, from the most widely shared to one of its own.
func (s spec) keys(w windowKey) (keys []queryKey) {
	key := queryKey{patterns: s.patterns.Key(), where: s.where.Key(), order: s.order.Key()}
	if w.limit != push.NoLimit && w.limit <= maxSharedRows {
		for _, width := range regions {
			from := w.offset / width * width
			key.offsets = span{from, from + width}
			keys = append(keys, key)
		}
	}
	key.offsets, key.only = span{}, w
	return append(keys, key)
}

// New returns the views of a hub, which may take so many bytes of memory while [Views.Run] runs.
func New(hub *fanout.Hub, counters *fanout.Counters, scheduler Scheduler, maxBytes int64) *Views {
	vs := &Views{
		hub: hub, counters: counters, scheduler: scheduler, budget: budget{exceeded: make(chan struct{}, 1)},
		tables: make(map[string]*table), queries: make(map[queryKey]*liveQuery),
	}
	vs.SetMaxBytes(maxBytes)
	return vs
}

// SetMaxBytes changes how much memory the views may take. If they have more, the largest end.
func (vs *Views) SetMaxBytes(bytes int64) {
	vs.budget.limit.Store(bytes)
	if !vs.budget.fits() {
		signal(vs.budget.exceeded)
	}
}

// Open starts a subscription to a window and adds its first frame to out. Its results follow when they are ready.
func (vs *Views) Open(id int64, want push.Subscribe, waker push.Waker, out *push.Buffer) (*Viewer, error) {
	v := &Viewer{id: id, patterns: want.Patterns, payer: want.Payer, waker: waker, counters: vs.counters}
	if len(want.Window.Have) > 0 {
		v.has = &outline{prints: want.Window.Have}
	}
	w := windowKey{want.Window.Offset, want.Window.Limit, max(want.Conflate, minPeriod), want.Delta}
	err := vs.join(spec{want.Patterns, want.Where, want.Window.Order}, w, want.Payer, func(a *audience) bool { return a.addViewer(v, w) })
	if err != nil {
		return nil, err
	}
	vs.counters.Subscriptions.Add(1)
	out.Notice(push.Notice{Op: "subscribed", ID: id})
	return v, nil
}

// join finds or starts the queries that could serve a window, until add has put a reader among the audience of one.
func (vs *Views) join(s spec, w windowKey, payer fair.Payer, add func(*audience) bool) error {
	keys := s.keys(w)
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if vs.stopped {
		return errStopping
	}
	t := vs.tables[keys[0].patterns]
	if t == nil {
		var err error
		if t, err = newTable(vs.hub, s.patterns, payer, &vs.budget); err != nil {
			return err
		}
		vs.tables[keys[0].patterns] = t
	}
	for _, key := range keys {
		if vs.queries[key] == nil {
			t.queries++
			vs.queries[key] = startQuery(key, s, t, vs.scheduler, &vs.budget)
		}
		if add(vs.queries[key].audience) {
			break
		}
	}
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
	delete(vs.queries, q.key)
	q.table.queries--
	last := q.table.queries == 0
	if last {
		delete(vs.tables, q.key.patterns)
	}
	vs.mu.Unlock()

	q.stop()
	if last {
		q.table.close()
	}
}
