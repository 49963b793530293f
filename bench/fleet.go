//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const (
	fleetQueues = 100_000
	fleetOnline = 10_000
	stopRounds  = 5
)

var (
	stopAnswered = report.Metric{Name: "Answered, ms", Compared: true}
	stopArrived  = report.Metric{Name: "All have it, ms", Compared: true}
	reportTime   = report.Metric{Name: "Report, ms", Compared: true}
)

var withFleet = setup{server: tidegate, start: func(ctx context.Context, s *site) (target, error) {
	p, err := startNode(ctx, s, tidegate.name, "TIDEGATE_SUBJECTS=[{match: /fleet/all/stop, priority: high}]",
		`TIDEGATE_CONSUMER_TEMPLATES=[{name: "device-{sub}", subjects: ["/fleet/van/{sub}/**", "/fleet/all/**"],
			max_age: 7d, ordered: true, exclusive: true, by_priority: true}]`)
	return target{process: p}, err
}}

var stopWorkload = workload{
	name:    "stop",
	summary: "an emergency stop to a fleet, alone and beside bulk publishers; only when named",
	describe: func(options) string {
		return fmt.Sprintf("the slowest of %d stops that supersede, to %d device queues of which %d are online", stopRounds, fleetQueues, fleetOnline)
	},
	metrics: []report.Metric{stopAnswered, stopArrived, reportTime, filledMemory},
	goals: []goal{
		{ours: "beside bulk", metric: stopAnswered, atMost: 100, absolute: true},
		{ours: "beside bulk", metric: stopArrived, atMost: 1000, absolute: true},
	},
	long: 10 * time.Minute,
	contenders: []contender{
		{name: "beside bulk", on: withFleet, apply: stopFleet(bulkPublishers)},
		{name: "alone", on: withFleet, apply: stopFleet(0), baseline: true},
	},
}

// These publishers have more under way than the journal's queue takes.
const bulkPublishers = 320

var largeBulk = load.Batch{Size: 1000, Subject: bulk.Subject, Subjects: bulk.Subjects, QoS: guaranteed, Insist: true}

// untilDone is the pace of publishers that go flat out until a context ends.
type untilDone struct {
	fixedCount
	done <-chan struct{}
}

func (u untilDone) turn(context.Context, load.Stamp) bool {
	select {
	case <-u.done:
		return false
	default:
		return true
	}
}

func stopFleet(publishers int) loadFunc {
	return func(ctx context.Context, _ options, t target) (run report.Run, _ error) {
		admin := t.admin()
		defer admin.Close()
		if err := addDeviceConsumers(ctx, t, fleetQueues, "{}"); err != nil {
			return run, err
		}
		fleet, err := load.DialFleet(ctx, t.addr, admin.Token, fleetOnline)
		if err != nil {
			return run, err
		}
		defer fleet.Close()
		memory, err := host.ResidentBytes(t.pid)
		if err != nil {
			return run, err
		}
		senders, err := connect(ctx, t.reach(), publishers, largeBulk)
		if err != nil {
			return run, err
		}
		defer senders.close()

		run.Figures = figures{filledMemory: float64(memory) / 1e6}
		done := make(chan struct{})
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return senders.publish(ctx, untilDone{done: done}) })
		group.Go(func() (err error) {
			defer close(done)
			for round := 1; round <= stopRounds && err == nil; round++ {
				time.Sleep(time.Second)
				err = stopOnce(ctx, admin, fleet, round, run.Figures)
			}
			return err
		})
		return run, group.Wait()
	}
}

// stopOnce sends a stop, raises the figures to its times, and waits until its report has every ack.
func stopOnce(ctx context.Context, admin *load.Admin, fleet *load.Fleet, round int, worst figures) error {
	note := func(m report.Metric, d time.Duration) { worst[m] = max(worst[m], d.Seconds()*1e3) }
	sent := time.Now()
	seq, err := admin.Publish(ctx, "/fleet/all/stop?supersedes=/fleet/van/*/drive")
	if err != nil {
		return err
	}
	note(stopAnswered, time.Since(sent))
	arrived, err := fleet.Await(ctx, int64(round)*fleetOnline)
	if err != nil {
		return err
	}
	note(stopArrived, arrived.Sub(sent))
	return poll(ctx, "the report", func() (bool, error) {
		asked := time.Now()
		counts, err := admin.Report(ctx, seq)
		note(reportTime, time.Since(asked))
		time.Sleep(time.Second)
		return counts["acked"] == fleetOnline && counts["pending"] == fleetQueues-fleetOnline, err
	})
}

const commands, commandedDevices = 20_000, 100

var commandWorkload = workload{
	name:    "command",
	summary: "commands to single devices, among 100 and 100,000 device queues; only when named",
	describe: func(options) string {
		return fmt.Sprintf("%d commands that supersede, each a request of its own, to %d devices that acknowledge them", commands, commandedDevices)
	},
	metrics: bulkMetrics,
	goals:   []goal{{ours: "100,000 queues", peer: "100 queues", metric: messageCPU, atMost: 1}},
	long:    10 * time.Minute,
	contenders: []contender{
		{name: "100,000 queues", on: withFleet, apply: commandDevices(fleetQueues)},
		{name: "100 queues", on: withFleet, apply: commandDevices(commandedDevices), baseline: true},
	},
}

func commandDevices(queues int) loadFunc {
	return func(ctx context.Context, opts options, t target) (run report.Run, _ error) {
		admin := t.admin()
		defer admin.Close()
		if err := addDeviceConsumers(ctx, t, queues, "{}"); err != nil {
			return run, err
		}
		fleet, err := load.DialFleet(ctx, t.addr, admin.Token, commandedDevices)
		if err != nil {
			return run, err
		}
		defer fleet.Close()
		used, err := meter(t, func() error {
			var group errgroup.Group
			group.SetLimit(opts.publishers)
			for i := range commands {
				group.Go(func() error {
					_, err := admin.Publish(ctx, fmt.Sprintf("/fleet/van/%d/park?supersedes=/fleet/van/%[1]d/drive", i%commandedDevices))
					return err
				})
			}
			err := group.Wait()
			if err == nil {
				_, err = fleet.Await(ctx, commands)
			}
			return err
		})
		return used.throughput(commands), err
	}
}
