//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

// single is bulk with one message a request.
var single = load.Batch{Size: 1, Subject: bulk.Subject, Subjects: bulk.Subjects, QoS: bulk.QoS}

// The stream keeps as many requests unanswered as HTTP has connections, so that each way has as many share a sync.
var grpcWorkload = workload{
	name:    "grpc",
	summary: "guaranteed messages by gRPC's PublishStream, beside HTTP",
	describe: func(o options) string {
		return fmt.Sprintf("guaranteed %d-byte messages on %d subjects, flat out for %v, with %d single ones or %d batches of %d unanswered",
			load.DataBytes, bulk.Subjects, o.duration, o.senders, o.publishers, bulk.Size)
	},
	metrics: bulkMetrics,
	goals: []goal{
		{ours: "stream, single", peer: "HTTP, single", metric: messageCPU, atMost: 0.5},
		{ours: "stream, batches", peer: "HTTP, batches", metric: messageRate, atLeast: 0.8},
	},
	contenders: []contender{
		{name: "HTTP, single", on: oneNode, apply: publishSingly},
		{name: "stream, single", on: oneNode, apply: streamSingly},
		{name: "HTTP, batches", on: oneNode, apply: publishBulk},
		{name: "stream, batches", on: oneNode, apply: streamBulk},
	},
}

func publishSingly(ctx context.Context, opts options, t target) (report.Run, error) {
	opts.publishers = opts.senders
	return publishPaced(ctx, opts, t, single, &flatOut{duration: opts.duration})
}

func streamSingly(ctx context.Context, opts options, t target) (report.Run, error) {
	return publishOnStream(ctx, t, single, opts.senders, &flatOut{duration: opts.duration})
}

func streamBulk(ctx context.Context, opts options, t target) (report.Run, error) {
	return publishOnStream(ctx, t, bulk, opts.publishers, &flatOut{duration: opts.duration})
}

// publishOnStream measures acknowledged messages, and then finds each of them in history.
func publishOnStream(ctx context.Context, t target, batch load.Batch, depth int, p pace) (report.Run, error) {
	admin := t.admin()
	defer admin.Close()
	cursor, err := admin.Cursor(ctx, bulkPattern)
	if err != nil {
		return report.Run{}, err
	}
	stream, err := load.NewStream(ctx, t.addr, batch, depth)
	if err != nil {
		return report.Run{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()

	used, err := meter(t, func() error {
		for p.begin(time.Now()); p.turn(ctx, stream.Next()); {
			if err := stream.Publish(); err != nil {
				return err
			}
		}
		return stream.Finish()
	})
	sent := stream.Next().Counter
	if err == nil {
		err = load.Audit(ctx, t.addr, bulkPattern, cursor, []int{sent})
	}
	if err != nil {
		return report.Run{}, cmp.Or(context.Cause(ctx), err)
	}
	return used.throughput(int64(sent)), nil
}
