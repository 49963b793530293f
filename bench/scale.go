//go:build linux

package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/bench/internal/host"
	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

// The bytes of a subject are resident ones, less its name and its latest value. Those "in all" share out what a
// server takes whatever its subjects, and those of a further subject are the slope from a tenth of them to all.
var (
	filledMemory   = report.Metric{Name: "Memory when filled, MB", Compared: true}
	startTime      = report.Metric{Name: "Start, s", Compared: true}
	startedMemory  = report.Metric{Name: "Memory when started, MB", Compared: true}
	filledSubject  = report.Metric{Name: "Filled, B a subject in all"}
	filledSlope    = report.Metric{Name: "Filled, B a further subject"}
	startedSubject = report.Metric{Name: "Started, B a subject in all"}
	startedSlope   = report.Metric{Name: "Started, B a further subject"}
)

const (
	scaleRow           = "1,000,000 subjects"
	messagesPerSubject = 10
	mostSubjectBytes   = 500
)

var scaleWorkload = workload{
	name:    "scale",
	summary: "time and memory with a million subjects and ten million messages; only when named",
	describe: func(options) string {
		return "ten guaranteed messages a subject, with kill -9 and a start after a tenth of the subjects and after all"
	},
	metrics: []report.Metric{messageRate, filledMemory, filledSubject, filledSlope, startTime, startedMemory, startedSubject, startedSlope},
	goals: []goal{
		{ours: scaleRow, metric: filledSlope, atMost: mostSubjectBytes, absolute: true},
		{ours: scaleRow, metric: filledSubject, atMost: mostSubjectBytes, absolute: true},
		{ours: scaleRow, metric: startedSlope, atMost: mostSubjectBytes, absolute: true},
		{ours: scaleRow, metric: startedSubject, atMost: mostSubjectBytes, absolute: true},
		{ours: scaleRow, metric: startTime, atMost: 5, absolute: true},
	},
	long:       10 * time.Minute,
	contenders: []contender{{name: scaleRow, on: oneNode, apply: growTo(1_000_000)}},
}

func growTo(subjects int) loadFunc {
	return func(ctx context.Context, opts options, t target) (run report.Run, _ error) {
		first, rest := bulk, bulk
		first.Subject, first.Subjects = "/some", subjects/10
		rest.Subjects = subjects - first.Subjects
		small, err := fillAndRestart(ctx, opts, &t, first)
		if err != nil {
			return run, err
		}
		large, err := fillAndRestart(ctx, opts, &t, rest)
		if err != nil {
			return run, err
		}

		inAll := func(resident int64) float64 {
			return float64(resident-dataBytes(first)-dataBytes(rest)) / float64(subjects)
		}
		slope := func(growth int64) float64 { return float64(growth-dataBytes(rest)) / float64(rest.Subjects) }
		return report.Run{Figures: figures{
			messageRate: large.rate, startTime: large.start.Seconds(),
			filledMemory: float64(large.filled) / 1e6, filledSubject: inAll(large.filled), filledSlope: slope(large.filled - small.filled),
			startedMemory: float64(large.started) / 1e6, startedSubject: inAll(large.started), startedSlope: slope(large.started - small.started),
		}}, errors.Join(small.audit(), large.audit())
	}
}

// dataBytes returns the size of the names and the latest values of a batch's subjects.
func dataBytes(b load.Batch) (bytes int64) {
	for number := range b.Subjects {
		bytes += int64(len(b.Subject) + len("/") + len(strconv.Itoa(number)) + load.DataBytes)
	}
	return bytes
}

// A filling is what was measured of a server as it got more subjects and was started again.
type filling struct {
	rate            float64
	filled, started int64 // the most that it had resident before it was killed, and then until it was ready
	start           time.Duration
	audit           func() error // checks that history has each message once
}

// fillAndRestart leaves the new process in t.
func fillAndRestart(ctx context.Context, opts options, t *target, batch load.Batch) (f filling, _ error) {
	admin, pattern := t.admin(), batch.Subject+"/**"
	defer admin.Close()
	cursor, err := admin.Cursor(ctx, pattern)
	if err != nil {
		return f, err
	}
	senders, err := connect(ctx, t.reach(), opts.publishers, batch)
	if err != nil {
		return f, err
	}
	defer senders.close()
	used, err := meter(*t, func() error {
		return senders.publish(ctx, fixedCount(messagesPerSubject*batch.Subjects/opts.publishers))
	})
	if err != nil {
		return f, err
	}
	f.rate = float64(senders.total()) / used.elapsed.Seconds()
	f.audit = func() error { return load.Audit(ctx, t.addr, pattern, cursor, senders.sent()) }
	if f.filled, err = host.PeakResidentBytes(t.pid); err != nil {
		return f, err
	}

	killed := time.Now()
	again, err := t.site.restart(ctx, t.process)
	if err != nil {
		return f, err
	}
	t.process, f.start = again, time.Since(killed)
	f.started, err = host.PeakResidentBytes(t.pid)
	return f, err
}
