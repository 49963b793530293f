//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const (
	consumerName = "bench"
	maxInFlight  = 1000
)

// jobs are the messages of a backlog.
var jobs = load.Batch{Size: 100, Subject: "/jobs", QoS: guaranteed}

var consumeWorkload = workload{
	name:    "consume",
	summary: "acknowledged deliveries from a backlog, beside JetStream",
	describe: func(o options) string {
		return fmt.Sprintf("a backlog of %d %d-byte messages, acknowledged one by one by %d workers, at most %d in flight",
			backlog(o), load.DataBytes, o.workers, maxInFlight)
	},
	metrics: []report.Metric{messageRate, messageCPU, serverCPU, loadCPU},
	goals:   []goal{{ours: "tidegate", peer: "jetstream", metric: messageRate, atLeast: 0.8}},
	contenders: []contender{
		{name: "tidegate", on: oneNode, apply: consume},
		{name: "jetstream", on: jetStreamPeer, apply: consumeJetStream, baseline: true},
	},
}

// backlog returns the number of jobs: whole batches, all from publisher 0.
func backlog(o options) int {
	return (o.backlog + jobs.Size - 1) / jobs.Size * jobs.Size
}

// consume measures from the first worker's connecting until the consumer counts every ack.
func consume(ctx context.Context, opts options, t target) (report.Run, error) {
	sender, err := connect(ctx, t.reach(), 1, jobs)
	if err != nil {
		return report.Run{}, err
	}
	defer sender.close()
	if err := sender.publish(ctx, fixedCount(backlog(opts))); err != nil {
		return report.Run{}, err
	}
	admin := t.admin()
	defer admin.Close()
	if err := admin.PutConsumer(ctx, consumerName, jobs.Subject, maxInFlight); err != nil {
		return report.Run{}, err
	}

	var crew *load.Crew
	used, err := meter(t, func() (err error) {
		if crew, err = load.Hire(ctx, t.addr, load.Job{Token: admin.Token, Consumer: consumerName, Workers: opts.workers}); err != nil {
			return err
		}
		if err := crew.Await(ctx, sender.total()); err != nil {
			return err
		}
		return awaitAcked(ctx, admin, sender.total())
	})
	if crew != nil {
		defer crew.Close()
	}
	if err == nil {
		err = crew.Leave(ctx, sender.sent())
	}
	if err != nil {
		return report.Run{}, err
	}
	return used.throughput(sender.total()), nil
}

// awaitAcked waits until the consumer counts exactly n acknowledged messages.
func awaitAcked(ctx context.Context, admin *load.Admin, n int64) error {
	var acked int64
	err := poll(ctx, "the consumer", func() (bool, error) {
		counts, err := admin.Counts(ctx, consumerName)
		acked = counts.Acked
		return acked >= n, err
	})
	if err == nil && acked > n {
		err = errors.New("that is too many")
	}
	if err != nil {
		return fmt.Errorf("%d of %d messages count as acked: %w", acked, n, err)
	}
	return nil
}
