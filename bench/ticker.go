//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const tickerSubject = "/ticker"

var (
	tickerWorkload = workload{
		name:    "ticker",
		summary: "many subscribers on one subject, published to flat out",
		describe: func(o options) string {
			return fmt.Sprintf("%d subscribers, %d-byte messages, flat out from %d publishers for %v, at most %d ahead",
				o.subscribers, load.DataBytes, o.publishers, o.duration, o.window)
		},
		metrics: []report.Metric{deliveryRate, deliveryCPU, serverCPU, loadCPU},
		contenders: []contender{
			{name: "tidegate", on: oneNode, apply: tickerFlatOut(standard)},
			{name: "tidegate, guaranteed", on: oneNode, apply: tickerFlatOut(guaranteed)},
			{name: "plain", on: plainPeer, apply: tickerFlatOut(standard), baseline: true},
		},
	}
	tickerRateWorkload = workload{
		name:    "ticker-rate",
		summary: "the same on a schedule, with latency",
		describe: func(o options) string {
			return fmt.Sprintf("%d subscribers, %d-byte messages, %d a second for %v",
				o.subscribers, load.DataBytes, o.rate, o.duration)
		},
		metrics:    []report.Metric{deliveryRate, serverCPU, latencyP50, latencyP99, loadCPU},
		contenders: besidePlain(tickerAtRate),
	}
)

func tickerFlatOut(qos string) loadFunc {
	return func(ctx context.Context, opts options, t target) (report.Run, error) {
		result, err := ticker(ctx, opts, t, qos, &flatOut{duration: opts.duration})
		if err != nil {
			return report.Run{}, err
		}
		return result.report(), nil
	}
}

func tickerAtRate(ctx context.Context, opts options, t target) (report.Run, error) {
	s := newSchedule(opts.rate, opts.publishers, opts.duration)
	result, err := ticker(ctx, opts, t, standard, s)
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
	return r.usage.report(figures{
		deliveryRate: float64(r.deliveries) / r.elapsed.Seconds() / 1e6,
		deliveryCPU:  r.server.Seconds() * 1e6 / float64(r.deliveries),
	})
}

// ticker publishes to one subject at the given pace, and verifies that every
// subscriber gets every message.
func ticker(ctx context.Context, opts options, t target, qos string, p pace) (tickerResult, error) {
	var result tickerResult
	crowd, err := load.Join(ctx, t.addr, slices.Repeat([]string{tickerSubject}, opts.subscribers), opts.publishers, p.observe)
	if err != nil {
		return result, err
	}
	defer crowd.Close()

	senders, err := connect(opts.publishers, func(number int) (*load.Publisher, error) {
		return load.NewPublisher(ctx, t.addr, number, tickerSubject, qos)
	})
	if err != nil {
		return result, err
	}
	defer senders.close()

	result.usage, err = meter(t, func() error { return senders.deliver(ctx, p, crowd, opts.window) })
	if err != nil {
		return result, err
	}
	result.messages, result.deliveries = senders.total(), crowd.Deliveries()
	return result, crowd.Leave(ctx, senders.sent())
}
