//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

var leaderWorkload = workload{
	name:    "leader",
	summary: "the pause in publishing when the NATS stream's leader is killed",
	describe: func(options) string {
		return fmt.Sprintf("the longest wait between acknowledged publishes, at %d a second, when the stream's leader is killed", steadyRate)
	},
	metrics:    []report.Metric{longestPause},
	goals:      []goal{{ours: "one node on three replicas", metric: longestPause}},
	contenders: []contender{{name: "one node on three replicas", on: cluster(1), apply: killLeader}},
}

// killLeader also verifies that no publish is refused, and that a subscriber stays live and gets each once.
func killLeader(ctx context.Context, _ options, t target) (report.Run, error) {
	crowd, err := load.Join(ctx, load.Audience{Server: t.reach(), Subscribers: 1, Of: load.Batch{Subject: steadySubject}, Publishers: 1})
	if err != nil {
		return report.Run{}, err
	}
	defer crowd.Close()

	sent, pause, err := publishThrough(ctx, t.addr, func(ctx context.Context) error {
		leader, err := streamLeader(ctx, t.replicas)
		if err == nil {
			leader.kill()
		}
		return err
	})
	if err == nil {
		err = crowd.Await(ctx, int64(sent))
	}
	if err == nil {
		err = crowd.Leave(ctx, []int{sent})
	}
	if err != nil {
		return report.Run{}, err
	}
	return report.Run{Figures: figures{longestPause: pause.Seconds()}}, nil
}
