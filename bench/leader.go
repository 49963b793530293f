//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

var leaderWorkload = workload{
	name:    "leader",
	summary: "the pause in publishing when the stream's leader is stopped or killed",
	describe: func(options) string {
		return fmt.Sprintf("the longest wait between acknowledged publishes, at %d a second, when the stream's leader ends", steadyRate)
	},
	metrics: []report.Metric{longestPause},
	goals: []goal{
		{ours: "stopped", metric: longestPause, atMost: 1, absolute: true},
		{ours: "killed", peer: "killed, external NATS", metric: longestPause},
	},
	contenders: []contender{
		{name: "stopped", on: peers(), apply: endLeadingNode((*process).stop)},
		{name: "killed", on: peers(), apply: endLeadingNode((*process).kill)},
		{name: "killed, external NATS", on: onExternalNATS, apply: killLeadingServer, baseline: true},
	},
}

func killLeadingServer(ctx context.Context, _ options, t target) (report.Run, error) {
	leader, err := streamLeader(ctx, t.replicas)
	if err != nil {
		return report.Run{}, err
	}
	return measurePause(ctx, t, leader.kill)
}

// endLeadingNode publishes through one of the other two.
func endLeadingNode(end func(*process)) loadFunc {
	return func(ctx context.Context, _ options, t target) (report.Run, error) {
		admin, nodes := t.admin(), append([]*process{t.process}, t.others...)
		defer admin.Close()
		leader, err := admin.StreamLeader(ctx)
		if err != nil {
			return report.Run{}, err
		}
		i := slices.IndexFunc(nodes, func(p *process) bool { return p.peerAddr == leader })
		if i < 0 {
			return report.Run{}, fmt.Errorf("no node is the leader %q", leader)
		}
		t.process = nodes[(i+1)%len(nodes)]
		return measurePause(ctx, t, func() { end(nodes[i]) })
	}
}

// measurePause also verifies that no publish is refused, and that a subscriber stays live and gets each once.
func measurePause(ctx context.Context, t target, fault func()) (report.Run, error) {
	crowd, err := load.Join(ctx, load.Audience{Server: t.reach(), Subscribers: 1, Of: load.Batch{Subject: steadySubject}, Publishers: 1})
	if err != nil {
		return report.Run{}, err
	}
	defer crowd.Close()

	sent, pause, err := publishThrough(ctx, t.addr, func(context.Context) error {
		fault()
		return nil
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
