package load

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	concurrentDials = 32
	pollInterval    = time.Millisecond
)

// An Observer is told of each delivery and its time, by many goroutines at once.
type Observer func(Stamp, time.Time)

// A Crowd is a set of subscribers. Each checks that it gets every publisher's
// messages once and in order; the first fault fails the whole crowd.
type Crowd struct {
	subscribers []*subscriber
	readers     sync.WaitGroup
	floor       atomic.Int64 // every subscriber has at least this many messages

	alive context.Context // its cause is the first fault
	fail  context.CancelCauseFunc
}

// Join connects one subscriber for each of the subjects and waits until all
// are synced. They accept messages from publishers numbered below publishers.
// The observer may be nil. The caller must close the crowd.
func Join(ctx context.Context, addr string, subjects []string, publishers int, observe Observer) (*Crowd, error) {
	c := &Crowd{subscribers: make([]*subscriber, len(subjects))}
	c.alive, c.fail = context.WithCancelCause(context.Background())

	dials, ctx := errgroup.WithContext(ctx)
	dials.SetLimit(concurrentDials)
	for i, subject := range subjects {
		dials.Go(func() error {
			socket, err := dialSocket(ctx, addr)
			if err != nil {
				return fmt.Errorf("connect subscriber %d: %w", i, err)
			}
			s := &subscriber{
				socket:  socket,
				observe: observe,
				synced:  make(chan struct{}),
				left:    make(chan struct{}),
				tally:   make(tally, publishers),
			}
			c.subscribers[i] = s
			c.readers.Go(func() { c.check(i, s.run()) })
			c.check(i, socket.write(opText, subscribeRequest(subject)))
			return wait(ctx, c, s.synced)
		})
	}
	if err := dials.Wait(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Await waits until every subscriber has n messages.
func (c *Crowd) Await(ctx context.Context, n int64) error {
	for c.floor.Load() < n {
		slowest := c.slowest()
		c.floor.Store(slowest)
		if slowest >= n {
			break
		}
		if err := wait(ctx, c, time.After(pollInterval)); err != nil {
			if c.alive.Err() == nil {
				err = fmt.Errorf("the slowest subscriber has %d of %d messages: %w", slowest, n, err)
			}
			return err
		}
	}
	return context.Cause(c.alive)
}

// Leave ends the subscriptions and verifies that each got exactly sent[p]
// messages from publisher p. Since nothing may follow "unsubscribed", this
// also catches a repeat after the last message, and a connection that has died.
func (c *Crowd) Leave(ctx context.Context, sent []int) error {
	for i, s := range c.subscribers {
		c.check(i, s.socket.write(opText, []byte(unsubscribeRequest)))
	}
	for i, s := range c.subscribers {
		if err := wait(ctx, c, s.left); err != nil {
			return err
		}
		c.check(i, s.tally.verify(sent))
	}
	return context.Cause(c.alive)
}

// Deliveries returns how many messages the subscribers have received in all.
func (c *Crowd) Deliveries() int64 {
	var n int64
	for _, s := range c.subscribers {
		n += s.received.Load()
	}
	return n
}

// Close drops the connections and waits for their readers.
func (c *Crowd) Close() {
	for _, s := range c.subscribers {
		if s != nil {
			s.socket.close()
		}
	}
	c.readers.Wait()
}

func (c *Crowd) slowest() int64 {
	n := int64(math.MaxInt64)
	for _, s := range c.subscribers {
		n = min(n, s.received.Load())
	}
	return n
}

// check fails the crowd if subscriber i met an error.
func (c *Crowd) check(i int, err error) {
	if err != nil {
		c.fail(fmt.Errorf("subscriber %d: %w", i, err))
	}
}

// wait receives from ready, unless the crowd fails or ctx ends first.
func wait[T any](ctx context.Context, c *Crowd, ready <-chan T) error {
	select {
	case <-ready:
		return nil
	case <-c.alive.Done():
		return context.Cause(c.alive)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
