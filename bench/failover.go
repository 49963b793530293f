//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/bench/internal/report"
)

var failoverWorkload = workload{
	name:    "failover",
	summary: "the time until SDK subscribers are live again when their node is killed",
	describe: func(o options) string {
		return fmt.Sprintf("from the kill of their node until %d SDK subscribers are live again, at %d messages a second", o.clients, steadyRate)
	},
	metrics:    []report.Metric{latencyP50, latencyP99},
	goals:      []goal{{ours: "three nodes", metric: latencyP99}},
	contenders: []contender{{name: "three nodes", on: peers(nodeJS), apply: failover}},
}

// failover kills the node of all the subscribers while another node takes publishes.
func failover(ctx context.Context, opts options, t target) (report.Run, error) {
	args := []string{strconv.Itoa(opts.clients), steadySubject, "http://" + t.addr}
	for _, other := range t.others {
		args = append(args, "http://"+other.addr)
	}
	clients, err := startScript(t, "failover.js", args...)
	if err != nil {
		return report.Run{}, err
	}
	defer clients.close()
	if err := clients.expect(ctx, "live"); err != nil {
		return report.Run{}, err
	}

	var times []time.Duration
	sent, _, err := publishThrough(ctx, t.others[0].addr, func(ctx context.Context) error {
		killed := time.Now()
		t.kill()
		for range opts.clients {
			if err := clients.expect(ctx, "back"); err != nil {
				return err
			}
			times = append(times, time.Since(killed))
		}
		return nil
	})
	if err == nil {
		_, err = fmt.Fprintln(clients.input, sent)
	}
	if err == nil {
		err = clients.expect(ctx, "complete")
	}
	if err != nil {
		return report.Run{}, err
	}
	return report.Run{Figures: figures{
		latencyP50: percentile(times, 50).Seconds() * 1e3,
		latencyP99: percentile(times, 99).Seconds() * 1e3,
	}}, nil
}

// percentile returns the least value that p percent of them, or more, do not exceed.
func percentile(values []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}
