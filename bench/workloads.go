//go:build linux

package main

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/bench/internal/report"
)

var workloads = append([]workload{
	tickerWorkload, tickerRateWorkload, broadcastWorkload, spreadWorkload, unicastWorkload, loneWorkload,
	idleWorkload, publishWorkload, grpcWorkload, stormWorkload,
	mqttTickerWorkload, mqttPublishWorkload, mqttRelayWorkload, mqttIdleWorkload,
	wireWorkload, tableWorkload, largeTableWorkload,
	publishOptionsWorkload,
	clusterWorkload, failoverWorkload, leaderWorkload,
	consumeWorkload, idleConsumersWorkload, absentWorkload, stopWorkload, commandWorkload,
	priorityWorkload, guaranteesWorkload,
	kafkaWorkload, scaleWorkload, replayWorkload, overloadWorkload,
}, greedyWorkloads()...)

// A workload is one kind of load and the figures that it yields: one table.
type workload struct {
	name       string
	summary    string               // for the help
	describe   func(options) string // for the table's title
	metrics    []report.Metric
	goals      []goal // beside a peer, the first one's metric is charted
	contenders []contender
	long       time.Duration // more time for a run; one that needs it runs only when named
}

func (w workload) String() string { return w.name }

// A contender is a load on a setup: a table's row.
type contender struct {
	name     string
	on       setup
	apply    loadFunc
	baseline bool // whether the rows of Tidegate are divided by this one
}

// A loadFunc applies a load once. It returns an error, and no figures, if the
// server loses or repeats a message, or breaks an order that it promises.
type loadFunc func(context.Context, options, target) (report.Run, error)

// The values of a message's qos.
const standard, guaranteed = "standard", "guaranteed"

type figures = map[report.Metric]float64

var (
	deliveryRate   = report.Metric{Name: "Deliveries, M/s", Compared: true, More: true}
	deliveryCPU    = report.Metric{Name: "CPU a delivery, µs", Compared: true}
	messageRate    = report.Metric{Name: "Messages/s", Compared: true, More: true}
	messageCPU     = report.Metric{Name: "CPU a message, µs", Compared: true}
	dataRate       = report.Metric{Name: "Data, MB/s"}
	linkRate       = report.Metric{Name: "Read, MB/s"}
	serverCPU      = report.Metric{Name: "Server CPU, %", Compared: true}
	replicaCPU     = report.Metric{Name: "NATS CPU, %"}
	loadCPU        = report.Metric{Name: "Load CPU, %"}
	latencyP50     = report.Metric{Name: "p50, ms", Compared: true}
	latencyP99     = report.Metric{Name: "p99, ms", Compared: true}
	longestPause   = report.Metric{Name: "Pause, s"}
	connectionSize = report.Metric{Name: "Bytes a connection", Compared: true}
	connectionPeak = report.Metric{Name: "Just after connecting", Compared: true}
	memoryBefore   = report.Metric{Name: "Resident before, MB"}
	memoryAfter    = report.Metric{Name: "Resident after, MB"}
)
