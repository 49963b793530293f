//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/orders"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const (
	wireRows, wireRate           = 2000, 1000
	missedChanges, missedDeletes = 20, 5
)

var (
	loadBytes      = report.Metric{Name: "First load, bytes", Compared: true}
	updateBytes    = report.Metric{Name: "Each update, bytes", Compared: true}
	reconnectBytes = report.Metric{Name: "Reconnect, bytes", Compared: true}
	restartBytes   = report.Metric{Name: "Reconnect after changes and a restart, bytes", Compared: true}
)

var withSDK = setup{server: tidegate, helpers: []program{nodeJS}, start: startOneNode}

var wireWorkload = workload{
	name:    "wire",
	summary: "the bytes that the SDK's view of a table costs, beside a plain subscription",
	describe: func(o options) string {
		return fmt.Sprintf("%d rows of about 1 KB, %d updates a second for %v, both directions", wireRows, wireRate, o.duration)
	},
	metrics: []report.Metric{loadBytes, updateBytes, reconnectBytes, restartBytes},
	goals: []goal{
		{ours: "view", metric: updateBytes, atMost: 70, absolute: true},
		{ours: "view", metric: loadBytes, atMost: 700_000, absolute: true},
		{ours: "view", metric: reconnectBytes, atMost: 2000, absolute: true},
		{ours: "view", metric: restartBytes, atMost: 30_000, absolute: true},
	},
	contenders: []contender{
		{name: "view", on: withSDK, apply: countBytes("view", guaranteed)},
		{name: "view, standard", on: withSDK, apply: countBytes("view", standard)},
		{name: "subscription", on: withSDK, apply: countBytes("subscribe", guaranteed), baseline: true},
		{name: "subscription, standard", on: withSDK, apply: countBytes("subscribe", standard)},
	},
}

// countBytes has one client read the table with the given method of the SDK, through a proxy.
func countBytes(method, qos string) loadFunc {
	return func(ctx context.Context, opts options, t target) (run report.Run, _ error) {
		feed := &orderFeed{table: orders.New(wireRows), admin: t.admin(), qos: qos}
		defer feed.admin.Close()
		if err := feed.fill(ctx); err != nil {
			return run, err
		}
		link, err := newProxy(t.addr)
		if err != nil {
			return run, err
		}
		defer link.close()
		client, err := startScript(t, "wire.js", method, orders.Pattern, "http://"+link.listener.Addr().String(), load.NewToken(secret, subscribeAnywhere))
		if err != nil {
			return run, err
		}
		defer client.close()

		w := &wireRun{target: t, feed: feed, link: link, client: client, duration: opts.duration}
		run.Figures = make(figures)
		for _, step := range []struct {
			metric report.Metric
			do     func(context.Context) error
		}{{loadBytes, w.connect}, {updateBytes, w.update}, {reconnectBytes, w.connect}, {restartBytes, w.restart}} {
			if err := step.do(ctx); err != nil {
				return run, err
			}
			if err := w.settle(ctx); err != nil {
				return run, fmt.Errorf("%s: %w", step.metric.Name, err)
			}
			run.Figures[step.metric] = float64(link.bytes.Swap(0))
		}
		run.Figures[updateBytes] /= float64(w.updates)
		return run, nil
	}
}

// A wireRun is the steps whose bytes are counted.
type wireRun struct {
	target   target
	feed     *orderFeed
	link     *proxy
	client   *script
	duration time.Duration

	connections, updates int
}

func (w *wireRun) connect(ctx context.Context) error {
	w.link.cut()
	w.connections++
	return w.link.admit(ctx)
}

func (w *wireRun) update(ctx context.Context) (err error) {
	start := time.Now()
	w.updates, err = w.feed.change(ctx, changeRate{wireRate, start}, func() bool { return time.Since(start) < w.duration })
	return err
}

// restart changes the table and restarts the server while the client is away.
func (w *wireRun) restart(ctx context.Context) error {
	w.link.cut()
	for range missedChanges {
		w.feed.add(w.feed.table.Change())
	}
	for range missedDeletes {
		w.feed.add(w.feed.table.Delete())
	}
	// The deletions are guaranteed, so the whole batch is on the disk when it is answered.
	if err := w.feed.send(ctx); err != nil {
		return err
	}
	if _, err := w.target.site.restart(ctx, w.target.process); err != nil {
		return err
	}
	return w.connect(ctx)
}

// settle waits until the client is live on the latest connection with the exact text of every row, and any bytes that follow have passed.
func (w *wireRun) settle(ctx context.Context) error {
	if _, err := fmt.Fprintln(w.client.input, w.connections, w.feed.table.Digest()); err != nil {
		return err
	}
	if err := w.client.expect(ctx, "exact"); err != nil {
		return err
	}
	return sleep(ctx, 100*time.Millisecond)
}
