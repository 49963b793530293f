//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const (
	tickerSubject = "/ticker"

	// busyPercent is the share of a core from which it counts as full.
	busyPercent = 90
)

func tickerFlatOut(ctx context.Context, opts options, t target) (report.Run, error) {
	result, err := ticker(ctx, opts, t, &flatOut{duration: opts.duration})
	if err != nil {
		return report.Run{}, err
	}
	return result.report(), nil
}

func tickerAtRate(ctx context.Context, opts options, t target) (report.Run, error) {
	s := newSchedule(opts.rate, opts.publishers, opts.duration)
	result, err := ticker(ctx, opts, t, s)
	if err != nil {
		return report.Run{}, err
	}
	run := result.report()
	run.Figures[latencyP50] = s.latency(50).Seconds() * 1e3
	run.Figures[latencyP99] = s.latency(99).Seconds() * 1e3
	if !s.kept(result.messages) {
		run.Overloaded = true
		run.Remarks = append(run.Remarks, fmt.Sprintf("took %d of %d scheduled messages and delivered them up to %v late",
			result.messages, s.messages(), s.latency(100).Round(time.Millisecond)))
	}
	return run, nil
}

// A tickerResult covers the time from the first publish to the last delivery.
type tickerResult struct {
	usage
	messages   int64
	deliveries int64
}

func (r tickerResult) report() report.Run {
	run := report.Run{Figures: map[report.Metric]float64{
		deliveryRate: float64(r.deliveries) / r.elapsed.Seconds() / 1e6,
		deliveryCPU:  r.server.Seconds() * 1e6 / float64(r.deliveries),
		serverCPU:    r.percent(r.server),
		loadCPU:      r.percent(r.load),
	}}
	// A full load core alone means little: with time to spare, the generator
	// spends it on smaller reads.
	if run.Figures[loadCPU] >= busyPercent && run.Figures[serverCPU] < busyPercent {
		run.Remarks = []string{"the load's core was full and the server's was not, so the server may be able to do better"}
	}
	return run
}

// ticker publishes to one subject at the given pace, and verifies that every
// subscriber gets every message.
func ticker(ctx context.Context, opts options, t target, p pace) (tickerResult, error) {
	var result tickerResult
	crowd, err := load.Join(ctx, t.addr, slices.Repeat([]string{tickerSubject}, opts.subscribers), opts.publishers, p.observe)
	if err != nil {
		return result, err
	}
	defer crowd.Close()

	publishers := make([]*load.Publisher, opts.publishers)
	for i := range publishers {
		if publishers[i], err = load.NewPublisher(ctx, t.addr, i, tickerSubject, t.qos); err != nil {
			return result, err
		}
		defer publishers[i].Close()
	}

	result.usage, err = meter(t.pid, func() (err error) {
		if result.messages, err = publish(ctx, publishers, p, crowd, int64(opts.window)); err != nil {
			return err
		}
		return crowd.Await(ctx, result.messages)
	})
	if err != nil {
		return result, err
	}
	result.deliveries = crowd.Deliveries()

	sent := make([]int, len(publishers))
	for i, publisher := range publishers {
		sent[i] = publisher.Next().Counter
	}
	return result, crowd.Leave(ctx, sent)
}

// publish runs the publishers, never more than window messages ahead of the
// slowest subscriber, and returns how many messages they sent.
func publish(ctx context.Context, publishers []*load.Publisher, p pace, crowd *load.Crowd, window int64) (int64, error) {
	var messages atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	p.begin(time.Now())
	for _, publisher := range publishers {
		group.Go(func() error {
			defer context.AfterFunc(ctx, publisher.Close)()
			for p.turn(ctx, publisher.Next()) {
				if err := crowd.Await(ctx, messages.Add(1)-window); err != nil {
					return err
				}
				if err := publisher.Publish(); err != nil {
					return cmp.Or(context.Cause(ctx), err)
				}
			}
			return context.Cause(ctx)
		})
	}
	err := group.Wait()
	return messages.Load(), err
}
