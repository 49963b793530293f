//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/load"
	"github.com/tidegate/tidegate/bench/internal/report"
)

var pebblePeer = httpPeer(barePebble, nil, "-listen")

// A bareLoad is how the Pebble peer writes.
type bareLoad struct {
	parallel    bool // a loop for each publisher, which share syncs, in place of one
	noSnapshots bool // which Tidegate writes once for many messages of a subject
}

// writeBare has the Pebble peer run its loops.
func writeBare(how bareLoad) loadFunc {
	return func(ctx context.Context, opts options, t target) (report.Run, error) {
		loops, tables := 1, "his"
		if how.parallel {
			loops = opts.publishers
		}
		if how.noSnapshots {
			tables = "hi"
		}
		url := fmt.Sprintf("http://%s/write?dir=%s&tables=%s&loops=%d&batch=%d&subjects=%d&ms=%d",
			t.addr, t.site.nextPath("data"), tables, loops, bulk.Size, bulk.Subjects, opts.duration.Milliseconds())
		var messages int64
		used, err := meter(t, func() error {
			if !get(ctx, url, &messages) {
				return fmt.Errorf("GET %s failed", url)
			}
			return nil
		})
		return used.throughput(messages), err
	}
}

// publishJetStream is publishBulk for one JetStream server, which syncs a few times for an
// atomic batch and otherwise once for each message.
func publishJetStream(atomically bool) loadFunc {
	return func(ctx context.Context, opts options, t target) (report.Run, error) {
		return fillJetStream(ctx, opts, t, atomically)
	}
}

func fillJetStream(ctx context.Context, opts options, t target, atomically bool) (report.Run, error) {
	js, err := dialJetStream(t.addr)
	if err != nil {
		return report.Run{}, err
	}
	defer js.Conn().Close()
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{"bulk.*"}, Storage: jetstream.FileStorage, AllowAtomicPublish: atomically,
	})
	if err != nil {
		return report.Run{}, err
	}

	var sent atomic.Int64
	used, err := meter(t, func() error {
		group, ctx := errgroup.WithContext(ctx)
		end := time.Now().Add(opts.duration)
		for number := range opts.publishers {
			group.Go(func() error {
				js, err := dialJetStream(t.addr)
				if err != nil {
					return err
				}
				defer js.Conn().Close()
				for next := (load.Stamp{Publisher: number}); err == nil && time.Now().Before(end); next.Counter += bulk.Size {
					err = publishBatch(ctx, js, next, atomically)
					sent.Add(int64(bulk.Size))
				}
				return err
			})
		}
		return group.Wait()
	})
	if err != nil {
		return report.Run{}, err
	}
	info, err := stream.Info(ctx)
	if err == nil && int64(info.State.Msgs) != sent.Load() {
		err = fmt.Errorf("the stream has %d of %d messages", info.State.Msgs, sent.Load())
	}
	return used.throughput(sent.Load()), err
}

// publishBatch waits only for the answer to the last message.
func publishBatch(ctx context.Context, js jetstream.JetStream, next load.Stamp, atomically bool) error {
	id := rand.Text()[:8]
	for i := 1; ; i, next.Counter = i+1, next.Counter+1 {
		m := &nats.Msg{Subject: "bulk." + strconv.Itoa(bulk.SubjectNumber(next)), Data: next.Data()}
		if atomically {
			if m.Header = (nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(i)}}); i == bulk.Size {
				m.Header.Set("Nats-Batch-Commit", "1")
			}
		}
		if i == bulk.Size {
			_, err := js.PublishMsg(ctx, m)
			return err
		}
		if err := js.Conn().PublishMsg(m); err != nil {
			return err
		}
	}
}
