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
	metrics:    []report.Metric{connectionSize, connectionPeak, memoryBefore, memoryAfter},
	goals:      []goal{{ours: "tidegate", metric: connectionSize, atMost: 6000, absolute: true}},
	contenders: besidePeers("bun", idle, contender{name: "tidegate, with deflate", on: offeringDeflate, apply: idle}),
}

// offeringDeflate has the clients negotiate compression, as browsers do.
var offeringDeflate = setup{server: tidegate, start: func(ctx context.Context, s *site) (target, error) {
	t, err := startOneNode(ctx, s)
	t.client.Deflate = true
	return t, err
}}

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
