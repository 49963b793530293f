//go:build linux

package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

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

func describeGuaranteedBulk(o options) string { return "guaranteed " + describeBulk(o) }

var bulkMetrics = []report.Metric{messageRate, messageCPU, serverCPU, loadCPU}

var (
	publishWorkload = workload{
		name:     "publish",
		summary:  "guaranteed batches, beside bare Pebble and JetStream",
		describe: describeGuaranteedBulk,
		metrics:  bulkMetrics,
		goals: []goal{
			{ours: "tidegate", peer: "pebble, a loop", metric: messageRate, atLeast: 0.8},
			{ours: "tidegate", peer: "jetstream", metric: messageRate, atLeast: 1},
			{ours: "tidegate, 100,000 bystanders", peer: "tidegate", metric: messageRate, atLeast: 0.9},
		},
		contenders: []contender{
			{name: "tidegate", on: oneNode, apply: publishBulk},
			{name: "tidegate, 100,000 bystanders", on: oneNode, apply: publishBesideBystanders},
			{name: "pebble, a loop", on: pebblePeer, apply: writeBare(bareLoad{}), baseline: true},
			{name: "pebble, a loop, no snapshots", on: pebblePeer, apply: writeBare(bareLoad{noSnapshots: true}), baseline: true},
			{name: "pebble, a loop a publisher", on: pebblePeer, apply: writeBare(bareLoad{parallel: true}), baseline: true},
			{name: "jetstream", on: jetStreamPeer, apply: publishJetStream(true)},
			{name: "jetstream, not atomic", on: jetStreamPeer, apply: publishJetStream(false)},
		},
	}
	publishOptionsWorkload = workload{
		name:     "publish-options",
		summary:  "the same with two cores, with idempotency keys, and with a count limit",
		describe: describeGuaranteedBulk,
		metrics:  bulkMetrics,
		goals:    []goal{{ours: "keys", peer: "tidegate", metric: messageRate, atLeast: 0.75}},
		contenders: []contender{
			{name: "tidegate", on: oneNode, apply: publishBulk, baseline: true},
			{name: "two cores", on: onTwoCores, apply: publishBulk},
			{name: "keys", on: oneNode, apply: publishWithKeys},
			{name: "count limit", on: setup{server: tidegate, start: startWithCountLimit}, apply: publishPastCountLimit},
		},
	}
	clusterWorkload = workload{
		name:     "cluster",
		summary:  "the same on a cluster",
		describe: describeGuaranteedBulk,
		metrics:  []report.Metric{messageRate, dataRate, serverCPU, replicaCPU, loadCPU},
		goals: []goal{
			{ours: "three nodes", peer: "a single node", metric: messageRate},
			{ours: "external NATS", peer: "a single node", metric: messageRate},
		},
		contenders: []contender{
			{name: "three nodes", on: peers(), apply: publishBulk},
			{name: "external NATS", on: onExternalNATS, apply: publishBulk},
			{name: "a single node", on: oneNode, apply: publishBulk, baseline: true},
		},
	}
	idleConsumersWorkload = workload{
		name:    "idle-consumers",
		summary: "the same on one node, with and without consumers of other subjects",
		describe: func(o options) string {
			return fmt.Sprintf("%d consumers of other subjects, guaranteed %s", o.consumers, describeBulk(o))
		},
		metrics: bulkMetrics,
		contenders: []contender{
			{name: "with consumers", on: oneNode, apply: publishBesideConsumers},
			{name: "without", on: oneNode, apply: publishBulk, baseline: true},
		},
	}
)

// publishBulk measures acknowledged messages, and then finds each of them in history.
func publishBulk(ctx context.Context, opts options, t target) (report.Run, error) {
	return publishPaced(ctx, opts, t, bulk, &flatOut{duration: opts.duration})
}

func publishPaced(ctx context.Context, opts options, t target, batch load.Batch, p pace) (report.Run, error) {
	admin := t.admin()
	defer admin.Close()
	cursor, err := admin.Cursor(ctx, bulkPattern)
	if err != nil {
		return report.Run{}, err
	}
	senders, err := connect(ctx, t.reach(), opts.publishers, batch)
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

func publishWithKeys(ctx context.Context, opts options, t target) (report.Run, error) {
	batch := bulk
	batch.Keys = true
	return publishPaced(ctx, opts, t, batch, &flatOut{duration: opts.duration})
}

// countLimit is low, so that nearly every message of a short run trims one.
const countLimit = 2

func startWithCountLimit(ctx context.Context, s *site) (target, error) {
	p, err := startNode(ctx, s, tidegate.name, fmt.Sprintf("TIDEGATE_SUBJECTS=[{match: %s, max_messages: %d}]", bulkPattern, countLimit))
	return target{process: p}, err
}

// publishPastCountLimit cannot replay what was trimmed, so it checks the head and one subject.
func publishPastCountLimit(ctx context.Context, opts options, t target) (report.Run, error) {
	senders, err := connect(ctx, t.reach(), opts.publishers, bulk)
	if err != nil {
		return report.Run{}, err
	}
	defer senders.close()
	used, err := meter(t, func() error { return senders.publish(ctx, &flatOut{duration: opts.duration}) })
	if err != nil {
		return report.Run{}, err
	}
	admin := t.admin()
	defer admin.Close()
	head, kept, err := admin.Kept(ctx, bulk.Subject+"/0")
	if err == nil && (head != senders.total() || kept != countLimit) {
		err = fmt.Errorf("after %d messages the head is %d, and a subject has %d", senders.total(), head, kept)
	}
	return used.throughput(senders.total()), err
}

func publishBesideBystanders(ctx context.Context, opts options, t target) (report.Run, error) {
	crowd, err := load.Bystanders(ctx, t.addr, 100_000)
	if err != nil {
		return report.Run{}, err
	}
	defer crowd.Close()
	run, err := publishBulk(ctx, opts, t)
	if err == nil {
		err = crowd.Leave(ctx, nil)
	}
	return run, err
}

func publishBesideConsumers(ctx context.Context, opts options, t target) (report.Run, error) {
	if err := addDeviceConsumers(ctx, t, opts.consumers, `{"subject":"/devices/{n}/commands/**"}`); err != nil {
		return report.Run{}, err
	}
	return publishBulk(ctx, opts, t)
}

// addDeviceConsumers puts each device's number into the settings, in place of {n}.
func addDeviceConsumers(ctx context.Context, t target, devices int, settings string) error {
	admin := t.admin()
	defer admin.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(load.AdminConnections)
	for i := range devices {
		group.Go(func() error {
			return admin.Define(ctx, load.DeviceName(i), strings.ReplaceAll(settings, "{n}", strconv.Itoa(i)))
		})
	}
	return group.Wait()
}
