//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

const jobsNATSSubject = "jobs"

// consumeJetStream is consume for a durable pull consumer, through the official client with its defaults.
func consumeJetStream(ctx context.Context, opts options, t target) (report.Run, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	js, err := dialJetStream(t.addr)
	if err != nil {
		return report.Run{}, err
	}
	defer js.Conn().Close()
	messages := backlog(opts)
	if err := fillStream(ctx, js, messages); err != nil {
		return report.Run{}, fmt.Errorf("fill the stream: %w", err)
	}
	consumer, err := js.CreateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		Durable:       consumerName,
		AckPolicy:     jetstream.AckExplicitPolicy,
		MaxAckPending: maxInFlight,
	})
	if err != nil {
		return report.Run{}, err
	}

	var ledger load.Ledger
	used, err := meter(t, func() error {
		for range opts.workers {
			worker, err := dialJetStream(t.addr)
			if err != nil {
				return err
			}
			defer worker.Conn().Close()
			pulling, err := pullJobs(ctx, worker, &ledger, fail)
			if err != nil {
				return err
			}
			defer pulling.Stop()
		}
		return poll(ctx, "the consumer", func() (bool, error) {
			if ledger.Len() < int64(messages) {
				return false, nil
			}
			info, err := consumer.Info(ctx)
			return err == nil && info.AckFloor.Stream == uint64(messages), err
		})
	})
	if err == nil {
		err = cmp.Or(context.Cause(ctx), ledger.Verify([]int{messages}))
	}
	if err != nil {
		return report.Run{}, err
	}
	return used.throughput(int64(messages)), nil
}

func dialJetStream(addr string) (jetstream.JetStream, error) {
	conn, err := nats.Connect("nats://"+addr, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn)
}

// fillStream waits for an answer once a batch. The stream does not sync, which asks less of JetStream than of Tidegate.
// It would sync each message otherwise, or need atomic batches, whose headers burden every delivery.
func fillStream(ctx context.Context, js jetstream.JetStream, messages int) error {
	config := jetstream.StreamConfig{
		Name: streamName, Subjects: []string{jobsNATSSubject}, Storage: jetstream.FileStorage, PersistMode: jetstream.AsyncPersistMode,
	}
	if _, err := js.CreateStream(ctx, config); err != nil {
		return err
	}
	for counter := range messages {
		data := load.Stamp{Counter: counter}.Data()
		var err error
		if (counter+1)%jobs.Size != 0 {
			err = js.Conn().Publish(jobsNATSSubject, data)
		} else {
			_, err = js.Publish(ctx, jobsNATSSubject, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pullJobs enters and acknowledges every message until it is stopped.
func pullJobs(ctx context.Context, js jetstream.JetStream, ledger *load.Ledger, fail func(error)) (jetstream.ConsumeContext, error) {
	consumer, err := js.Consumer(ctx, streamName, consumerName)
	if err != nil {
		return nil, err
	}
	return consumer.Consume(func(m jetstream.Msg) {
		stamp, err := load.ParseData(m.Data())
		if err == nil {
			err = cmp.Or(ledger.Add(stamp), m.Ack())
		}
		if err != nil {
			fail(err)
		}
	})
}
