//go:build linux

package main

import (
	"cmp"
	"context"
	"time"

	"github.com/tidegate/tidegate/bench/internal/load"
)

// A streamer is a [sender] on one gRPC stream.
type streamer struct {
	*load.Stream
	together int // so many requests share a write
}

func connectStream(ctx context.Context, t target, batch load.Batch, together int) (sender, error) {
	const unanswered = 1024
	stream, err := load.NewStream(ctx, t.addr, batch, unanswered)
	return streamer{stream, together}, err
}

// deliver is for a schedule, and so has no window.
func (s streamer) deliver(ctx context.Context, p pace, to receiver, _ int) (err error) {
	defer context.AfterFunc(ctx, s.Close)()
	for p.begin(time.Now()); err == nil && p.turn(ctx, s.Next()); {
		if err = s.Publish(); err == nil && s.Next().Counter%s.together == 0 {
			err = s.Flush()
		}
	}
	if err == nil {
		err = s.Finish()
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return to.Await(ctx, s.total())
}

func (s streamer) sent() []int  { return []int{s.Next().Counter} }
func (s streamer) total() int64 { return int64(s.Next().Counter) }
func (s streamer) close()       { s.Close() }
