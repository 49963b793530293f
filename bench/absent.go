//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const absentMessages = 1_000_000

var absentWorkload = workload{
	name:    "absent",
	summary: "publishing and trimming with 100 and 100,000 absent consumers; only when named",
	describe: func(options) string {
		return fmt.Sprintf("%d guaranteed messages that every consumer must keep and history trims, then kill -9 and a start", absentMessages)
	},
	metrics: []report.Metric{messageRate, messageCPU, startTime, startedMemory},
	long:    10 * time.Minute,
	contenders: []contender{
		{name: "100,000 consumers", on: shortHistory, apply: publishToAbsent(100_000, expiring)},
		{name: "100 consumers", on: shortHistory, apply: publishToAbsent(100, expiring), baseline: true},
		{name: "100 consumers, all delayed", on: shortHistory, apply: publishToAbsent(100, delayed)},
	},
}

var shortHistory = setup{server: tidegate, start: func(ctx context.Context, s *site) (target, error) {
	p, err := startNode(ctx, s, tidegate.name, "TIDEGATE_HISTORY_MAX_AGE=1s")
	return target{process: p}, err
}}

// These return the options of a batch's messages.

func expiring() string { return fmt.Sprintf(`,"expires_at":%d`, time.Now().Add(time.Hour).UnixMilli()) }
func delayed() string  { return `,"delay_ms":86400000` }

// publishToAbsent gives each consumer a pattern of its own, and one that all share.
func publishToAbsent(consumers int, more func() string) loadFunc {
	return func(ctx context.Context, opts options, t target) (run report.Run, _ error) {
		if err := addDeviceConsumers(ctx, t, consumers, `{"subjects":["/devices/{n}/**","`+bulkPattern+`"],"ordered":true}`); err != nil {
			return run, err
		}
		batch := bulk
		batch.Options = more()
		senders, err := connect(ctx, t.reach(), opts.publishers, batch)
		if err != nil {
			return run, err
		}
		defer senders.close()
		used, err := meter(t, func() error { return senders.publish(ctx, fixedCount(absentMessages/opts.publishers)) })
		if err != nil {
			return run, err
		}
		run = used.throughput(senders.total())

		killed := time.Now()
		again, err := t.site.restart(ctx, t.process)
		if err != nil {
			return run, err
		}
		run.Figures[startTime] = time.Since(killed).Seconds()
		started, startedErr := host.ResidentBytes(again.pid)
		run.Figures[startedMemory] = float64(started) / 1e6

		admin := t.admin()
		defer admin.Close()
		counts, err := admin.Counts(ctx, load.DeviceName(consumers-1))
		if err == nil && counts.Pending != senders.total() {
			err = fmt.Errorf("after %d messages, the last consumer has %+v", senders.total(), counts)
		}
		return run, errors.Join(startedErr, err)
	}
}
