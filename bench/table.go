//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/orders"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const tableViewers, tableRate = 1000, 10_000

var (
	browsingP99   = report.Metric{Name: "p99 while one browses, ms", Compared: true}
	newQueryTime  = report.Metric{Name: "New query, ms", Compared: true}
	newFieldsTime = report.Metric{Name: "On new fields, ms", Compared: true}
	nextPageTime  = report.Metric{Name: "Next page, ms", Compared: true}
	farJumpTime   = report.Metric{Name: "Far jump, ms", Compared: true}
	tableMemory   = report.Metric{Name: "Peak memory, MB", Compared: true}
)

var (
	tableWorkload = tableOf(100_000, "table", "windows on a live table: latency, new queries and scrolling", 0,
		goal{ours: "guaranteed", metric: latencyP99, atMost: 100, absolute: true},
		goal{ours: "guaranteed", metric: newQueryTime, atMost: 250, absolute: true},
		goal{ours: "guaranteed", metric: newFieldsTime, atMost: 250, absolute: true},
		goal{ours: "guaranteed", metric: nextPageTime, atMost: 50, absolute: true},
		goal{ours: "guaranteed", metric: farJumpTime, atMost: 50, absolute: true})
	largeTableWorkload = tableOf(1_000_000, "table-million", "the same with a million rows; only when named", 5*time.Minute)
)

func tableOf(rows int, name, summary string, takes time.Duration, goals ...goal) workload {
	long := func() *orders.Table { return orders.New(rows) }
	short := func() *orders.Table { return orders.New(rows).Shorten() }
	return workload{
		name: name, summary: summary, goals: goals, long: takes,
		describe: func(o options) string {
			return fmt.Sprintf("%d rows of about 1 KB, or short ones of 230 bytes, %d updates a second for %v, %d viewers on 100 queries", rows, tableRate, o.duration, tableViewers)
		},
		metrics: []report.Metric{latencyP50, latencyP99, browsingP99, newQueryTime, newFieldsTime, nextPageTime, farJumpTime, serverCPU, loadCPU, tableMemory},
		contenders: []contender{
			{name: guaranteed, on: oneNode, apply: watchTable(long, guaranteed)},
			{name: standard, on: oneNode, apply: watchTable(long, standard)},
			{name: "guaranteed, short rows", on: oneNode, apply: watchTable(short, guaranteed)},
			{name: "standard, short rows", on: oneNode, apply: watchTable(short, standard)},
		},
	}
}

func watchTable(table func() *orders.Table, qos string) loadFunc {
	return func(ctx context.Context, opts options, t target) (run report.Run, _ error) {
		r := &tableRun{target: t, feed: &orderFeed{table: table(), admin: t.admin(), qos: qos}, viewers: load.NewViewers()}
		defer r.feed.admin.Close()
		defer r.viewers.Close()
		if err := r.prepare(ctx); err != nil {
			return run, err
		}
		run, err := r.measure(ctx, opts.duration)
		if err != nil {
			return run, err
		}
		peak, err := host.PeakResidentBytes(t.pid)
		if err != nil {
			return run, err
		}
		run.Figures[tableMemory] = float64(peak) / 1e6
		return run, r.verify(ctx)
	}
}

// A tableRun is viewers who keep their windows while the table changes.
type tableRun struct {
	target   target
	feed     *orderFeed
	viewers  *load.Viewers
	queries  []orders.Query
	watching [][]*load.Viewer // by query

	mu        sync.Mutex // guards the rest
	rate      changeRate
	latencies []time.Duration
}

// prepare fills the table, gives each viewer its first result, and lets the server finish with both.
func (r *tableRun) prepare(ctx context.Context) error {
	if err := r.feed.fill(ctx); err != nil {
		return err
	}
	r.queries = r.feed.table.Queries()
	r.watching = make([][]*load.Viewer, len(r.queries))
	for i := range tableViewers {
		n := i % len(r.queries)
		v, err := r.addViewer(ctx, fmt.Sprint("viewer-", i), r.observe)
		if err == nil {
			err = v.Show(ctx, r.queries[n].String(), r.queries[n].Offset)
		}
		if err != nil {
			return fmt.Errorf("viewer %d: %w", i, err)
		}
		r.watching[n] = append(r.watching[n], v)
	}
	return poll(ctx, "the server to go quiet", func() (bool, error) {
		used, err := meter(r.target, func() error { return sleep(ctx, 500*time.Millisecond) })
		return used.percent(used.server) < 10, err
	})
}

func (r *tableRun) addViewer(ctx context.Context, user string, observe func([][]byte, time.Time)) (*load.Viewer, error) {
	return r.viewers.Add(ctx, r.target.addr, load.NewUserToken(secret, user, subscribeAnywhere), observe)
}

// observe counts a result once, by the oldest change in it.
func (r *tableRun) observe(changed [][]byte, at time.Time) {
	oldest := orders.Revision(changed[0])
	for _, text := range changed[1:] {
		oldest = min(oldest, orders.Revision(text))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latencies = append(r.latencies, at.Sub(r.rate.due(oldest)))
}

// takeLatencies returns those since the last call. If no result has come, that wait is the only one.
func (r *tableRun) takeLatencies(since time.Time) []time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := r.latencies
	r.latencies = nil
	if len(taken) == 0 {
		return []time.Duration{time.Since(since)}
	}
	return taken
}

// measure publishes changes, first to the viewers alone and then while one more user browses.
func (r *tableRun) measure(ctx context.Context, duration time.Duration) (run report.Run, _ error) {
	rate := changeRate{tableRate, time.Now()}
	r.mu.Lock()
	r.rate = rate
	r.mu.Unlock()

	var over atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := r.feed.change(ctx, rate, func() bool { return !over.Load() })
		return err
	})
	group.Go(func() error {
		defer over.Store(true)
		used, err := meter(r.target, func() error { return sleep(ctx, duration) })
		if err != nil {
			return err
		}
		steady, began := r.takeLatencies(rate.start), time.Now()
		run = used.report(figures{latencyP50: millis(percentile(steady, 50)), latencyP99: millis(percentile(steady, 99))})
		run.Overloaded = slices.Max(steady) > lateAfter

		err = r.browse(ctx, run.Figures)
		run.Figures[browsingP99] = millis(percentile(r.takeLatencies(began), 99))
		return err
	})
	err := group.Wait()
	return run, err
}

// browse opens new queries and scrolls, and adds the slowest answer of each kind to f. A kind ends at an answer that is late.
func (r *tableRun) browse(ctx context.Context, f figures) error {
	const scrolls, pause = 20, 100 * time.Millisecond
	v, err := r.addViewer(ctx, "browser", func([][]byte, time.Time) {})
	var shown orders.Query
	show := func(q orders.Query, kind report.Metric) {
		if err != nil || f[kind] > millis(lateAfter) {
			return
		}
		if err = sleep(ctx, pause); err == nil {
			asked := time.Now()
			shown, err = q, v.Show(ctx, q.String(), q.Offset)
			f[kind] = max(f[kind], millis(time.Since(asked)))
		}
	}

	for _, q := range orders.OnNewFields() {
		show(q, newFieldsTime)
	}
	for _, q := range orders.OnFieldsInUse() {
		show(q, newQueryTime)
	}
	q := shown
	for range scrolls {
		q.Offset += orders.PageRows
		show(q, nextPageTime)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := 0; i < scrolls && err == nil; i++ {
		q.Offset = random.IntN(max(1, v.Total()))
		show(q, farJumpTime)
	}
	return err
}

// verify waits until every viewer has exactly what its query gives on the final table.
func (r *tableRun) verify(ctx context.Context) error {
	for n, q := range r.queries {
		texts, total := r.feed.table.Result(q)
		for _, v := range r.watching[n] {
			if err := r.viewers.Until(ctx, func() bool { return v.Shows(texts, total) }); err != nil {
				return fmt.Errorf("wait for the exact result of %s: %w", q, err)
			}
		}
	}
	return nil
}

func millis(d time.Duration) float64 {
	return d.Seconds() * 1e3
}
