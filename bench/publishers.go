//go:build linux

package main

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/bench/internal/load"
)

// publishers are all those of one load, by number.
type publishers []*load.Publisher

// A sender is all who publish in one load.
type sender interface {
	deliver(ctx context.Context, p pace, to receiver, window int) error
	sent() []int
	total() int64
	close()
}

// A receiver is the other end of a load.
type receiver interface {
	// Await waits until n messages have arrived.
	Await(ctx context.Context, n int64) error
}

// nobody is the receiver of a load that only publishes.
type nobody struct{}

func (nobody) Await(context.Context, int64) error { return nil }

// connect returns n publishers, which the caller must close.
func connect(ctx context.Context, server load.Server, n int, batch load.Batch) (publishers, error) {
	var all publishers
	for number := range n {
		p, err := load.NewPublisher(ctx, server, number, batch)
		if err != nil {
			all.close()
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

// publish runs the publishers until their pace ends.
func (all publishers) publish(ctx context.Context, p pace) error {
	return all.deliver(ctx, p, nobody{}, 0)
}

// deliver runs the publishers, never more than window messages ahead of the
// receiver, and then waits until it has all. The window must hold a request.
func (all publishers) deliver(ctx context.Context, p pace, to receiver, window int) error {
	var messages atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	p.begin(time.Now())
	for _, publisher := range all {
		group.Go(func() error {
			defer context.AfterFunc(groupCtx, publisher.Close)()
			for p.turn(groupCtx, publisher.Next()) {
				if err := to.Await(groupCtx, messages.Add(int64(publisher.Size()))-int64(window)); err != nil {
					return err
				}
				if err := publisher.Publish(); err != nil {
					return cmp.Or(context.Cause(groupCtx), err)
				}
			}
			return context.Cause(groupCtx)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return to.Await(ctx, messages.Load())
}

// sent returns how many messages of each publisher were acknowledged.
func (all publishers) sent() []int {
	sent := make([]int, len(all))
	for i, p := range all {
		sent[i] = p.Next().Counter
	}
	return sent
}

func (all publishers) total() (n int64) {
	for _, sent := range all.sent() {
		n += int64(sent)
	}
	return n
}

func (all publishers) close() {
	for _, p := range all {
		p.Close()
	}
}
