//go:build linux

package main

import (
	"context"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const (
	// pipelineWindow is how many messages may be published and not yet received.
	// It lets every stage work at once, and keeps a backlog from hiding the slowest.
	pipelineWindow = 5000

	outputSubject = "/outputs"
)

var guaranteesWorkload = workload{
	name:     "guarantees",
	summary:  "messages end to end, from at most once to exactly once",
	describe: func(o options) string { return "one receiver of " + describeBulk(o) },
	metrics:  []report.Metric{messageRate, messageCPU, serverCPU, loadCPU},
	goals: []goal{
		{ours: "guaranteed", peer: "standard", metric: messageRate},
		{ours: "consumer with acks", peer: "standard", metric: messageRate},
		{ours: "keys, and acks that publish", peer: "standard", metric: messageRate},
	},
	contenders: []contender{
		{name: "standard", on: oneNode, apply: throughSubscription(standard), baseline: true},
		{name: "guaranteed", on: oneNode, apply: throughSubscription(guaranteed)},
		{name: "consumer with acks", on: oneNode, apply: throughConsumer(false)},
		{name: "keys, and acks that publish", on: oneNode, apply: throughConsumer(true)},
	},
}

// throughSubscription measures from the first publish to the last delivery.
func throughSubscription(qos string) loadFunc {
	batch := bulk
	batch.QoS = qos
	return func(ctx context.Context, opts options, t target) (report.Run, error) {
		crowd, err := load.Join(ctx, load.Audience{Server: t.reach(), Subscribers: 1, Of: load.Batch{Subject: bulkPattern}, Publishers: opts.publishers})
		if err != nil {
			return report.Run{}, err
		}
		defer crowd.Close()
		return pipeline(ctx, opts, t, batch, crowd, func(int64) error { return nil })
	}
}

// throughConsumer measures from the first publish until the consumer counts the
// last ack. For exactly once, each message has a key and each ack publishes an output.
func throughConsumer(exactlyOnce bool) loadFunc {
	return func(ctx context.Context, opts options, t target) (report.Run, error) {
		admin := t.admin()
		defer admin.Close()
		batch, job := bulk, load.Job{Token: admin.Token, Consumer: consumerName, Workers: 1}
		if exactlyOnce {
			batch.Keys, job.Output = true, outputSubject
		}
		cursor, err := admin.Cursor(ctx, outputSubject)
		if err != nil {
			return report.Run{}, err
		}
		if err := admin.PutConsumer(ctx, consumerName, bulkPattern, maxInFlight); err != nil {
			return report.Run{}, err
		}
		crew, err := load.Hire(ctx, t.addr, job)
		if err != nil {
			return report.Run{}, err
		}
		defer crew.Close()

		run, err := pipeline(ctx, opts, t, batch, crew, func(n int64) error { return awaitAcked(ctx, admin, n) })
		if err == nil && exactlyOnce {
			err = load.Audit(ctx, t.addr, outputSubject, cursor, crew.Acks())
		}
		return run, err
	}
}

// A checkingReceiver can verify, as it leaves, that it got just what each publisher sent.
type checkingReceiver interface {
	receiver
	Leave(ctx context.Context, sent []int) error
}

// pipeline publishes flat out. The clock stops when finish, given the number of messages, returns.
func pipeline(ctx context.Context, opts options, t target, batch load.Batch, to checkingReceiver, finish func(int64) error) (report.Run, error) {
	senders, err := connect(ctx, t.reach(), opts.publishers, batch)
	if err != nil {
		return report.Run{}, err
	}
	defer senders.close()
	used, err := meter(t, func() error {
		if err := senders.deliver(ctx, &flatOut{duration: opts.duration}, to, pipelineWindow); err != nil {
			return err
		}
		return finish(senders.total())
	})
	if err == nil {
		err = to.Leave(ctx, senders.sent())
	}
	if err != nil {
		return report.Run{}, err
	}
	return used.throughput(senders.total()), nil
}
