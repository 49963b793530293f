package load

import (
	"context"
	"fmt"
	"math"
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
	*readers
	subscribers []*subscriber
	floor       atomic.Int64 // every subscriber has at least this many messages
}

// Join connects one subscriber for each of the subjects and waits until all
// are synced. They accept messages from publishers numbered below publishers.
// The observer may be nil. The caller must close the crowd.
func Join(ctx context.Context, addr string, subjects []string, publishers int, observe Observer) (*Crowd, error) {
	return join(ctx, addr, subjects, publishers, observe, subscribeRequest)
}

// Audit replays the history of a pattern after a cursor, and verifies that it
// is exactly sent[p] messages from publisher p, in order.
func Audit(ctx context.Context, addr, pattern, cursor string, sent []int) error {
	c, err := join(ctx, addr, []string{pattern}, len(sent), nil, func(pattern string) []byte {
		return replayRequest(pattern, cursor)
	})
	if err == nil {
		defer c.Close()
		err = c.Leave(ctx, sent)
	}
	if err != nil {
		return fmt.Errorf("replay %s: %w", pattern, err)
	}
	return nil
}

func join(ctx context.Context, addr string, subjects []string, publishers int, observe Observer, request func(subject string) []byte) (*Crowd, error) {
	c := &Crowd{readers: newReaders(), subscribers: make([]*subscriber, len(subjects))}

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
			c.running.Go(func() { c.check(i, s.run()) })
			c.check(i, socket.write(opText, request(subject)))
			return wait(ctx, c.readers, s.synced)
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
		if err := wait(ctx, c.readers, time.After(pollInterval)); err != nil {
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
		if err := wait(ctx, c.readers, s.left); err != nil {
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
	c.running.Wait()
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
