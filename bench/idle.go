//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

var idleWorkload = workload{
	name:    "idle",
	summary: "memory of quiet connections, one subscription each",
	describe: func(o options) string {
		return fmt.Sprintf("%d connections with a subject each, after %v", o.connections, o.duration)
	},
	metrics: []report.Metric{connectionSize, connectionPeak, memoryBefore, memoryAfter},
	goals: []goal{
		{ours: "tidegate", metric: connectionSize, atMost: idleBytes, absolute: true},
		{ours: "tidegate", metric: connectionPeak, atMost: idleBytes, absolute: true},
		{ours: idleBrowsers, metric: connectionPeak, atMost: idleBytes, absolute: true},
		{ours: idleUnderTLS, metric: connectionPeak, atMost: idleTLSBytes, absolute: true},
	},
	contenders: besidePeers("bun", idle,
		contender{name: idleBrowsers, on: withBrowsers(startOneNode), apply: idle},
		contender{name: idleUnderTLS, on: withBrowsers(nodeUnderTLS.start), apply: idle}),
}

const (
	idleBytes, idleTLSBytes = 6144, 16000

	idleBrowsers = "tidegate, tokens and deflate"
	idleUnderTLS = "tidegate, tokens, deflate and TLS"
)

// withBrowsers has each client negotiate compression, and connect as a user of its own.
func withBrowsers(start func(context.Context, *site) (target, error)) setup {
	return setup{server: tidegate, start: func(ctx context.Context, s *site) (target, error) {
		t, err := start(ctx, s)
		t.client.Deflate = true
		t.client.Login = func(i int) string { return load.NewUserToken(secret, fmt.Sprint("user-", i), subscribeAnywhere) }
		return t, err
	}}
}

// idle measures how much the server's resident memory grows for a connection
// with one subscription. Nothing outside prompts the server to collect or release
// memory, so whatever garbage it keeps counts, as it would in production.
func idle(ctx context.Context, opts options, t target) (report.Run, error) {
	before, err := settledMemory(ctx, t.pid, opts.duration/4)
	if err != nil {
		return report.Run{}, err
	}

	crowd, err := load.Join(ctx, load.Audience{Server: t.reach(), Subscribers: opts.connections, Of: load.Batch{Subject: "/idle", Subjects: opts.connections}})
	if err != nil {
		return report.Run{}, err
	}
	defer crowd.Close()

	peak, err := host.ResidentBytes(t.pid)
	if err != nil {
		return report.Run{}, err
	}
	after, err := settledMemory(ctx, t.pid, opts.duration)
	if err != nil {
		return report.Run{}, err
	}
	// A server must not look small by having dropped connections.
	if err := crowd.Leave(ctx, nil); err != nil {
		return report.Run{}, err
	}
	return report.Run{Figures: figures{
		connectionSize: float64(after-before) / float64(opts.connections),
		connectionPeak: float64(peak-before) / float64(opts.connections),
		memoryBefore:   float64(before) / 1e6,
		memoryAfter:    float64(after) / 1e6,
	}}, nil
}

func settledMemory(ctx context.Context, pid int, rest time.Duration) (int64, error) {
	if err := sleep(ctx, rest); err != nil {
		return 0, err
	}
	return host.ResidentBytes(pid)
}
