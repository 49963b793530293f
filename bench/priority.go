//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const (
	linkBuffer = 8 << 10
	linkBytes  = 1_000_000 // a second

	floodRate = 2000 // messages a second: twice what the link carries
	floodLead = 500  // messages before the first stop, which so finds every buffer full

	stopSubject = "/robot/stop"
	stopRate    = 100 // a second
)

// The lanes of the link.
const telemetryLane, stopLane = 0, 1

var telemetry = load.Batch{Size: 20, Subject: "/robot/telemetry", QoS: guaranteed, Bytes: 1 << 10}

var priorityWorkload = workload{
	name:    "priority",
	summary: "latency of urgent messages on a slow, flooded connection",
	describe: func(o options) string {
		return fmt.Sprintf("%d stops a second for %v, beside %d %d-byte messages a second, read at %d MB/s through a buffer of %d KiB",
			stopRate, o.duration, floodRate, telemetry.Bytes, linkBytes/1_000_000, linkBuffer>>10)
	},
	metrics: []report.Metric{latencyP50, latencyP99, linkRate},
	goals:   []goal{{ours: "high", peer: "normal", metric: latencyP99}},
	contenders: []contender{
		{name: "high", on: oneNode, apply: emergencyStops("high")},
		{name: "normal", on: oneNode, apply: emergencyStops(""), baseline: true},
	},
}

// emergencyStops measures the latency of stops whose subscription has the given priority, or else the default.
func emergencyStops(priority string) loadFunc {
	return func(ctx context.Context, opts options, t target) (report.Run, error) {
		stops := newSchedule(stopRate, 1, opts.duration)
		link, err := load.DialSlowLink(ctx, t.addr, linkBuffer, linkBytes,
			load.Lane{Subject: telemetry.Subject}, load.Lane{Subject: stopSubject, Priority: priority, Observe: stops.observe})
		if err != nil {
			return report.Run{}, err
		}
		defer link.Close()
		flooder, err := connect(ctx, t.reach(), 1, telemetry)
		if err != nil {
			return report.Run{}, err
		}
		defer flooder.close()
		stopper, err := connect(ctx, t.reach(), 1, load.Batch{Subject: stopSubject, QoS: guaranteed})
		if err != nil {
			return report.Run{}, err
		}
		defer stopper.close()

		if err := flooder.publish(ctx, fixedCount(floodLead)); err != nil {
			return report.Run{}, err
		}
		start, before := time.Now(), link.Bytes()
		group, groupCtx := errgroup.WithContext(ctx)
		group.Go(func() error {
			return flooder.publish(groupCtx, afterLead{newSchedule(floodRate, 1, opts.duration), floodLead})
		})
		group.Go(func() error { return stopper.publish(groupCtx, stops) })
		if err := group.Wait(); err != nil {
			return report.Run{}, err
		}
		if err := link.Await(ctx, stopLane, stopper.total()); err != nil {
			return report.Run{}, err
		}
		read := float64(link.Bytes()-before) / time.Since(start).Seconds()

		// The stops must not have been fast at the price of any telemetry.
		link.Unthrottle()
		if err := link.Await(ctx, telemetryLane, flooder.total()); err != nil {
			return report.Run{}, err
		}
		run := report.Run{Figures: figures{
			latencyP50: stops.latency(50).Seconds() * 1e3,
			latencyP99: stops.latency(99).Seconds() * 1e3,
			linkRate:   read / 1e6,
		}}
		if stopper.total() < stops.messages() {
			run.Overloaded = true
			run.Remarks = []string{fmt.Sprintf("took %d of %d scheduled stops", stopper.total(), stops.messages())}
		}
		return run, nil
	}
}

// afterLead is a schedule for a publisher that has already sent some messages.
type afterLead struct {
	*schedule
	lead int
}

func (a afterLead) turn(ctx context.Context, s load.Stamp) bool {
	s.Counter -= a.lead
	return a.schedule.turn(ctx, s)
}
