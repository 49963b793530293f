//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

var (
	filledMemory  = report.Metric{Name: "Memory when filled, MB", Compared: true}
	startTime     = report.Metric{Name: "Start, s", Compared: true}
	startedMemory = report.Metric{Name: "Memory when started, MB", Compared: true}
	replayTime    = report.Metric{Name: "Replay of all, s", Compared: true}
)

var scaleWorkload = workload{
	name:     "scale",
	summary:  "time and memory with a million subjects and ten million messages; only when named",
	describe: func(options) string { return "ten guaranteed messages a subject, then kill -9, a start and a replay" },
	metrics:  []report.Metric{messageRate, filledMemory, startTime, startedMemory, replayTime},
	long:     10 * time.Minute,
	contenders: []contender{
		{name: "1,000,000 subjects", on: oneNode, apply: fillAndRestart(1_000_000)},
		{name: "100,000 subjects", on: oneNode, apply: fillAndRestart(100_000), baseline: true},
	},
}

func fillAndRestart(subjects int) loadFunc {
	return func(ctx context.Context, opts options, t target) (run report.Run, _ error) {
		batch, admin := bulk, t.admin()
		batch.Subjects = subjects
		defer admin.Close()
		cursor, err := admin.Cursor(ctx, bulkPattern)
		if err != nil {
			return run, err
		}
		senders, err := connect(ctx, t.reach(), opts.publishers, batch)
		if err != nil {
			return run, err
		}
		defer senders.close()
		used, err := meter(t, func() error { return senders.publish(ctx, fixedCount(10*subjects/opts.publishers)) })
		if err != nil {
			return run, err
		}
		filled, filledErr := host.ResidentBytes(t.pid)

		killed := time.Now()
		again, err := t.site.restart(ctx, t.process)
		if err != nil {
			return run, err
		}
		ready := time.Now()
		started, startedErr := host.ResidentBytes(again.pid)
		replayErr := load.Audit(ctx, t.addr, bulkPattern, cursor, senders.sent())

		return report.Run{Figures: figures{
			messageRate: float64(senders.total()) / used.elapsed.Seconds(), filledMemory: float64(filled) / 1e6,
			startTime: ready.Sub(killed).Seconds(), startedMemory: float64(started) / 1e6, replayTime: time.Since(ready).Seconds(),
		}}, errors.Join(filledErr, startedErr, replayErr)
	}
}
