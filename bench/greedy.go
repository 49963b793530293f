//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/bench/internal/client"
	"github.com/tidegate/tidegate/bench/internal/greedy"
	"github.com/tidegate/tidegate/bench/internal/innocent"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

// silentLimit is half of the default limits.unauthenticated_connections, so that the
// case fits in processes with 20,000 descriptors. The crowd is a little larger.
const silentLimit = 10_000

var greedyCases = []greedyCase{
	{"uploads", greedy.Uploads, sharedNode(), ""},
	{"batches", greedy.Batches, sharedNode(), ""},
	{"unread", greedy.Unread, sharedNode(), ""},
	{"scans", greedy.Scans, sharedNode(), ""},
	{"nacks", greedy.Nacks, sharedNode(), ""},
	{"receipts", greedy.Receipts, sharedNode(), ""},
	{"cursors", greedy.Cursors, sharedNode(), ""},
	{"history", greedy.History, sharedNode("TIDEGATE_HISTORY_MAX_BYTES=64MiB"), ", with history.max_bytes at 64 MiB"},
	{"tail", greedy.Tail, sharedNode(), ""},
	{
		"sockets", greedy.SilentSockets(silentLimit + 500), sharedNode(fmt.Sprint("TIDEGATE_LIMITS_UNAUTHENTICATED_CONNECTIONS=", silentLimit)),
		fmt.Sprint(", with limits.unauthenticated_connections halved to ", silentLimit),
	},
	{"cluster-nacks", greedy.Nacks, sharedCluster, onCluster},
	{"cluster-receipts", greedy.Receipts, sharedCluster, onCluster},
	{"cluster-cursors", greedy.Cursors, sharedCluster, onCluster},
	{"cluster-reads", greedy.Reads, sharedCluster, onCluster},
}

const onCluster = ", on one of three nodes"

var (
	latencyP90 = report.Metric{Name: "p90, ms"}
	latencyMax = report.Metric{Name: "Longest, ms"}
	visitP90   = report.Metric{Name: "Visit p90, ms"}
	refusals   = report.Metric{Name: "Refusals"}
	gaps       = report.Metric{Name: "Gaps"}
	peakMemory = report.Metric{Name: "Peak resident, MB"}
)

// A greedyCase is a greedy user on a setup.
type greedyCase struct {
	name string
	greedy.Case
	on     setup
	detail string // how the setup differs from one node with default settings
}

func (c greedyCase) summary() string {
	return fmt.Sprintf("%d connections %s%s", c.Connections, c.Summary, c.detail)
}

// greedyWorkloads returns one workload with a row for each case, and then each case alone.
func greedyWorkloads() []workload {
	all := []workload{greedyWorkload("greedy", "an innocent user beside each of the greedy users below; only when named", greedyCases...)}
	for _, c := range greedyCases {
		all = append(all, greedyWorkload("greedy-"+c.name, c.summary(), c))
	}
	return all
}

func greedyWorkload(name, summary string, cases ...greedyCase) workload {
	w := workload{
		name: name, summary: summary, long: time.Minute,
		describe: func(o options) string {
			return fmt.Sprintf("an innocent user's %d guaranteed messages a second, for %v beside a greedy user, with the server on two cores", innocent.Rate, o.duration)
		},
		metrics: []report.Metric{latencyP50, latencyP90, latencyMax, visitP90, refusals, gaps, peakMemory, serverCPU, loadCPU},
	}
	for _, c := range cases {
		w.contenders = append(w.contenders, contender{name: c.name, on: c.on, apply: c.apply})
		w.goals = append(w.goals,
			goal{ours: c.name, metric: latencyP90, atMost: 250, absolute: true},
			goal{ours: c.name, metric: refusals, absolute: true},
			goal{ours: c.name, metric: gaps, absolute: true},
			goal{ours: c.name, metric: peakMemory, atMost: 1200, absolute: true})
	}
	return w
}

// sharedNode is one node on two cores that allows nothing without a token.
func sharedNode(env ...string) setup {
	env = append(env, "TIDEGATE_AUTH_ANONYMOUS_SUBSCRIBE=", "TIDEGATE_AUTH_ANONYMOUS_PUBLISH=")
	return setup{server: tidegate, helpers: []program{innocentProgram}, start: func(ctx context.Context, s *site) (target, error) {
		s.cores.server = s.cores.two
		p, err := startNode(ctx, s, tidegate.name, env...)
		return target{process: p}, err
	}}
}

var sharedCluster = setup{server: tidegate, helpers: []program{innocentProgram}, start: func(ctx context.Context, s *site) (target, error) {
	s.cores.server = s.cores.two
	return peers().start(ctx, s)
}}

// user returns one whose address is not the innocent's. The caller must close it.
func (t target) user(name, permissions string) *client.User {
	return client.NewUser(t.addr, load.NewUserToken(secret, name, permissions), nil)
}

func (c greedyCase) apply(ctx context.Context, opts options, t target) (report.Run, error) {
	if c.UsesConsumer {
		admin := t.admin()
		defer admin.Close()
		if err := admin.Define(ctx, greedy.Consumer, greedy.ConsumerSettings); err != nil {
			return report.Run{}, err
		}
	}
	user := t.user("greedy", greedy.Permissions)
	defer user.Close()
	g, err := c.Prepare(ctx, user)
	if err != nil {
		return report.Run{}, fmt.Errorf("prepare: %w", err)
	}

	var seen innocent.Result
	var used usage
	peak, err := watchMemory(ctx, t, func() (err error) {
		seen, err = besideInnocent(t, func() (err error) {
			used, err = meter(t, func() error {
				running, stop := context.WithTimeout(ctx, opts.duration)
				defer stop()
				g.Run(running)
				return context.Cause(ctx)
			})
			return err
		})
		return err
	})
	if err != nil {
		return report.Run{}, err
	}
	run := used.report(figures{
		latencyP50: milliseconds(seen.Messages.Percentile(50)),
		latencyP90: milliseconds(seen.Messages.Percentile(90)),
		latencyMax: milliseconds(seen.Messages.Percentile(100)),
		visitP90:   milliseconds(seen.Visits.Percentile(90)),
		refusals:   float64(seen.Refusals.Total),
		gaps:       float64(seen.Gaps.Total),
		peakMemory: float64(peak) / 1e6,
	})
	run.Remarks = append(complaints(seen), fmt.Sprintf("%s: %v", c.summary(), &g.Outcomes))
	return run, nil
}
