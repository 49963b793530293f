//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

// A workload is one kind of load and the figures that it yields: one table.
type workload struct {
	name       string
	summary    string               // for the help
	describe   func(options) string // for the table's title
	guaranteed bool                 // whether a server that stores is also measured at that QoS
	metrics    []report.Metric
	run        loadFunc
}

func (w workload) String() string { return w.name }

// A loadFunc applies a load once. It returns an error, and no figures, if the
// server loses, repeats or reorders a message.
type loadFunc func(context.Context, options, target) (report.Run, error)

// A target is a fresh server that is ready.
type target struct {
	addr string
	pid  int
	qos  string
}

var (
	deliveryRate   = report.Metric{Name: "Deliveries, M/s", Compared: true}
	deliveryCPU    = report.Metric{Name: "CPU a delivery, µs", Compared: true}
	serverCPU      = report.Metric{Name: "Server CPU, %", Compared: true}
	loadCPU        = report.Metric{Name: "Load CPU, %"}
	latencyP50     = report.Metric{Name: "p50, ms", Compared: true}
	latencyP99     = report.Metric{Name: "p99, ms", Compared: true}
	connectionSize = report.Metric{Name: "Bytes a connection", Compared: true}
	memoryBefore   = report.Metric{Name: "Resident before, MB"}
	memoryAfter    = report.Metric{Name: "Resident after, MB"}
)

var workloads = []workload{
	{
		name:    "ticker",
		summary: "many subscribers on one subject, published to flat out",
		describe: func(o options) string {
			return fmt.Sprintf("%d subscribers, %d-byte messages, flat out from %d publishers for %v, at most %d ahead",
				o.subscribers, load.DataBytes, o.publishers, o.duration, o.window)
		},
		guaranteed: true,
		metrics:    []report.Metric{deliveryRate, deliveryCPU, serverCPU, loadCPU},
		run:        tickerFlatOut,
	},
	{
		name:    "ticker-rate",
		summary: "the same on a schedule, with latency",
		describe: func(o options) string {
			return fmt.Sprintf("%d subscribers, %d-byte messages, %d a second for %v",
				o.subscribers, load.DataBytes, o.rate, o.duration)
		},
		metrics: []report.Metric{deliveryRate, serverCPU, latencyP50, latencyP99, loadCPU},
		run:     tickerAtRate,
	},
	{
		name:    "idle",
		summary: "memory of quiet connections, one subscription each",
		describe: func(o options) string {
			return fmt.Sprintf("%d connections with a subject each, after %v", o.connections, o.duration)
		},
		metrics: []report.Metric{connectionSize, memoryBefore, memoryAfter},
		run:     idle,
	},
}
