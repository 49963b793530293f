//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

// A fanOut is subscribers, and single messages published to them.
type fanOut struct {
	subscribers int
	of          load.Batch
	rate        int // messages a second, or zero for flat out
	ownIDs      bool
	streamed    int // if not zero, one gRPC stream publishes, with so many requests to a write
}

var (
	ticker     = fanOut{subscribers: 1000, of: load.Batch{Subject: "/ticker", QoS: standard}}
	tickerRate = fanOut{subscribers: 1000, of: ticker.of, rate: 1000}
	broadcast  = fanOut{subscribers: 10_000, of: load.Batch{Subject: "/news", QoS: standard}, rate: 3}
	spread     = fanOut{subscribers: 10_000, of: load.Batch{Subject: "/rooms", Subjects: 100, Bytes: 512, QoS: standard}, rate: 300}
	unicast    = fanOut{subscribers: 5000, of: load.Batch{Subject: "/users", Subjects: 5000, QoS: standard}, rate: 10_000}
	lone       = fanOut{subscribers: 1, of: load.Batch{Subject: "/one", QoS: standard}, rate: 100}
)

// The rows that goals name.
const (
	guaranteedRow = "tidegate, guaranteed"
	tlsRow        = "tidegate, TLS"
	bunTLSRow     = "bun, TLS"
	twoCoresRow   = "tidegate, two cores"
	streamRow     = "tidegate, by stream"
	lingeringRow  = "tidegate, by stream, a write each ms"
	newTokensRow  = "tidegate, new tokens"
)

var (
	tickerWorkload = ticker.workload("ticker", "many subscribers on one subject, published to flat out",
		[]goal{
			{ours: "tidegate", peer: "bun", metric: deliveryRate, atLeast: 3},
			{ours: guaranteedRow, peer: "bun", metric: deliveryRate, atLeast: 2.5},
			{ours: tlsRow, peer: "tidegate", metric: deliveryRate, atLeast: 0.7},
			{ours: tlsRow, peer: bunTLSRow, metric: deliveryRate, atLeast: 1},
		},
		contender{name: guaranteedRow, on: oneNode, apply: ticker.with(func(f *fanOut) { f.of.QoS = guaranteed })},
		contender{name: "tidegate, own ids", on: oneNode, apply: ticker.with(func(f *fanOut) { f.ownIDs = true })},
		contender{name: tlsRow, on: nodeUnderTLS, apply: ticker.apply},
		contender{name: "plain", on: plainPeer, apply: ticker.apply},
		contender{name: bunTLSRow, on: bunUnderTLS, apply: ticker.apply},
		contender{name: "bun, Tidegate's envelope", on: envelopedBunPeer, apply: ticker.apply})
	tickerRateWorkload = tickerRate.workload("ticker-rate", "the same on a schedule, with latency",
		append(besideBun(deliveryCPU, 0.7), goal{ours: twoCoresRow, peer: "tidegate", metric: deliveryCPU, atMost: 1.1}),
		contender{name: twoCoresRow, on: onTwoCores, apply: tickerRate.apply})
	broadcastWorkload = broadcast.workload("broadcast", "a rare message to everyone", besideBun(deliveryCPU, 1.1))
	spreadWorkload    = spread.workload("spread", "larger messages to a hundred subjects", besideBun(deliveryCPU, 1.05))
	unicastWorkload   = unicast.workload("unicast", "a subject for each subscriber",
		[]goal{
			{ours: "tidegate", peer: "bun", metric: deliveryCPU, atMost: 1.5},
			{ours: streamRow, peer: "bun", metric: deliveryCPU, atMost: 1},
			{ours: lingeringRow, peer: "bun", metric: deliveryCPU, atMost: 1},
			{ours: newTokensRow, metric: latencyP99, atMost: lateAfter.Seconds() * 1e3, absolute: true},
		},
		contender{name: streamRow, on: oneNode, apply: unicast.with(func(f *fanOut) { f.streamed = 1 })},
		contender{name: lingeringRow, on: oneNode, apply: unicast.with(func(f *fanOut) { f.streamed = 10 })},
		contender{name: "tidegate, one token", on: withOneToken, apply: unicast.apply},
		contender{name: newTokensRow, on: withNewTokens, apply: unicast.apply},
		contender{name: "plain", on: plainPeer, apply: unicast.apply})
	loneWorkload = lone.workload("lone", "one subscriber on an idle server",
		[]goal{{ours: "tidegate", peer: "bun", metric: latencyP50, atMost: 1.15}})
)

func besideBun(cost report.Metric, atMost float64) []goal {
	return []goal{
		{ours: "tidegate", peer: "bun", metric: cost, atMost: atMost},
		{ours: "tidegate", peer: "bun", metric: latencyP99, atMost: 1.25},
	}
}

// workload sets Tidegate and any further contenders beside all the peers.
func (f fanOut) workload(name, summary string, goals []goal, further ...contender) workload {
	return workload{
		name: name, summary: summary, describe: f.describe, metrics: f.metrics(), goals: goals,
		contenders: besidePeers(goals[0].peer, f.apply, further...),
	}
}

// with returns the load of a changed copy of f.
func (f fanOut) with(change func(*fanOut)) loadFunc {
	change(&f)
	return f.apply
}

func (f fanOut) describe(o options) string {
	pace := fmt.Sprintf("flat out for %v, at most %d ahead", o.duration, o.window)
	if f.rate > 0 {
		pace = fmt.Sprintf("%d a second for %v", f.rate, o.duration)
	}
	return fmt.Sprintf("subscribers %d, subjects %d, %d-byte messages, %s", f.subscribers, max(1, f.of.Subjects), max(load.DataBytes, f.of.Bytes), pace)
}

func (f fanOut) metrics() []report.Metric {
	if f.rate == 0 {
		return []report.Metric{deliveryRate, deliveryCPU, serverCPU, loadCPU}
	}
	return []report.Metric{deliveryCPU, latencyP50, latencyP99, serverCPU, loadCPU}
}

func (f fanOut) apply(ctx context.Context, opts options, t target) (report.Run, error) {
	if f.rate == 0 {
		result, err := f.run(ctx, t, &flatOut{duration: opts.duration}, opts.senders, opts.window)
		return result.report(), err
	}
	// A slow schedule takes fewer connections, so that each is used, and warm, ten times a second.
	senders := min(opts.senders, max(1, f.rate/10))
	if f.streamed > 0 {
		senders = 1
	}
	s := newSchedule(f.rate, senders, opts.duration)
	s.exact = f.subscribers == 1
	result, err := f.run(ctx, t, s, senders, math.MaxInt)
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

// A fanOutResult covers the time from the first publish to the last delivery.
type fanOutResult struct {
	usage
	messages   int64
	deliveries int64
}

func (r fanOutResult) report() report.Run {
	return r.usage.report(figures{
		deliveryRate: float64(r.deliveries) / r.elapsed.Seconds() / 1e6,
		deliveryCPU:  r.server.Seconds() * 1e6 / float64(r.deliveries),
	})
}

// run publishes at the given pace, and verifies that every subscriber gets every message of its subject.
func (f fanOut) run(ctx context.Context, t target, p pace, publishers, window int) (result fanOutResult, _ error) {
	crowd, err := load.Join(ctx, load.Audience{Server: t.reach(), Subscribers: f.subscribers, Of: f.of, Publishers: publishers, Observe: p.observe, OwnIDs: f.ownIDs})
	if err != nil {
		return result, err
	}
	defer crowd.Close()
	senders, err := f.connect(ctx, t, publishers)
	if err != nil {
		return result, err
	}
	defer senders.close()
	runtime.GC() // and let the server, too, finish with what connecting left it to do
	if err := sleep(ctx, time.Duration(f.subscribers)*250*time.Microsecond); err != nil {
		return result, err
	}

	result.usage, err = meter(t, func() error { return senders.deliver(ctx, p, crowd, window) })
	if err != nil {
		return result, err
	}
	result.messages, result.deliveries = senders.total(), crowd.Deliveries()
	return result, crowd.Leave(ctx, senders.sent())
}

func (f fanOut) connect(ctx context.Context, t target, publishers int) (sender, error) {
	if f.streamed > 0 {
		return connectStream(ctx, t, f.of, f.streamed)
	}
	return connect(ctx, t.reach(), publishers, f.of)
}
