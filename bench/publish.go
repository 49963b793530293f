//go:build linux

package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

// bulk is what a publisher sends in the workloads that measure writing.
var bulk = load.Batch{Size: 100, Subject: "/bulk", Subjects: 10000, QoS: guaranteed}

const bulkPattern = "/bulk/**"

func describeBulk(o options) string {
	return fmt.Sprintf("batches of %d %d-byte messages on %d subjects, flat out from %d publishers for %v",
		bulk.Size, load.DataBytes, bulk.Subjects, o.publishers, o.duration)
}

var (
	publishWorkload = workload{
		name:     "publish",
		summary:  "guaranteed batches, on a cluster and on the embedded store",
		describe: func(o options) string { return "guaranteed " + describeBulk(o) },
		metrics:  []report.Metric{messageRate, dataRate, serverCPU, replicaCPU, loadCPU},
		contenders: []contender{
			{name: "one node on three replicas", on: cluster(1), apply: publishBulk},
			{name: "embedded", on: oneNode, apply: publishBulk, baseline: true},
		},
	}
	idleConsumersWorkload = workload{
		name:    "idle-consumers",
		summary: "the same on one node, with and without consumers of other subjects",
		describe: func(o options) string {
			return fmt.Sprintf("%d consumers of other subjects, guaranteed %s", o.consumers, describeBulk(o))
		},
		metrics: []report.Metric{messageRate, messageCPU, serverCPU, loadCPU},
		contenders: []contender{
			{name: "with consumers", on: oneNode, apply: publishBesideConsumers},
			{name: "without", on: oneNode, apply: publishBulk, baseline: true},
		},
	}
)

// publishBulk measures acknowledged messages, and then finds each of them in history.
func publishBulk(ctx context.Context, opts options, t target) (report.Run, error) {
	return publishPaced(ctx, opts, t, &flatOut{duration: opts.duration})
}

func publishPaced(ctx context.Context, opts options, t target, p pace) (report.Run, error) {
	admin := t.admin()
	defer admin.Close()
	cursor, err := admin.Cursor(ctx, bulkPattern)
	if err != nil {
		return report.Run{}, err
	}
	senders, err := connectBatches(ctx, t.addr, opts.publishers, bulk)
	if err != nil {
		return report.Run{}, err
	}
	defer senders.close()

	used, err := meter(t, func() error { return senders.publish(ctx, p) })
	if err == nil {
		err = load.Audit(ctx, t.addr, bulkPattern, cursor, senders.sent())
	}
	if err != nil {
		return report.Run{}, err
	}
	return used.throughput(senders.total()), nil
}

func publishBesideConsumers(ctx context.Context, opts options, t target) (report.Run, error) {
	if err := addDeviceConsumers(ctx, t, opts.consumers); err != nil {
		return report.Run{}, err
	}
	return publishBulk(ctx, opts, t)
}

func addDeviceConsumers(ctx context.Context, t target, devices int) error {
	admin := t.admin()
	defer admin.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(load.AdminConnections)
	for i := range devices {
		group.Go(func() error {
			return admin.PutConsumer(ctx, fmt.Sprint("device-", i), fmt.Sprintf("/devices/%d/commands/**", i), maxInFlight)
		})
	}
	return group.Wait()
}
