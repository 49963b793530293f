package load

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const pollInterval = time.Millisecond

// An Observer is told of each delivery and its time, by many goroutines at once.
type Observer func(Stamp, time.Time)

// An Audience describes a crowd.
type Audience struct {
	Server      Server
	Subscribers int      // they take the subjects in turn
	Of          Batch    // what is published; without Subjects, its Subject may be a pattern
	Publishers  int      // messages may come from those with a lower number
	Observe     Observer // may be nil
	Cursor      string   // where to resume, if anywhere
	Dials       int      // how many connect at once, if not 32
	OwnIDs      bool     // no two subscriptions have the same id, so no two get the same frames
}

// A Crowd is a set of subscribers. Each checks that it gets every publisher's
// messages once and in order; the first fault fails the whole crowd.
type Crowd struct {
	*readers
	audience    Audience
	subscribers []*subscriber
	floor       atomic.Int64 // every subscriber has its share of at least this many messages
}

// Join connects the subscribers and waits until all are synced. The caller must close the crowd.
func Join(ctx context.Context, a Audience) (*Crowd, error) {
	return join(ctx, a, 1, func(i int) (frames []byte) {
		if a.Server.Login != nil {
			frames = clientFrame(opText, connectRequest(a.Server.Login(i)))
		}
		return append(frames, a.Server.Dialect.subscribe(a.id(i), a.subject(i), a.Cursor)...)
	})
}

func (a *Audience) id(subscriber int) int {
	if a.OwnIDs {
		return 1 + subscriber
	}
	return 1
}

func (a *Audience) subject(subscriber int) string {
	return string(a.Of.appendSubject(nil, subscriber%max(1, a.Of.Subjects)))
}

// Bystanders is [Join] for n subscriptions, to /users/0/** and so on, that expect no message.
func Bystanders(ctx context.Context, addr string, n int) (*Crowd, error) {
	each := min(n, 1000) // a connection's limit
	return join(ctx, Audience{Server: At(addr), Subscribers: (n + each - 1) / each}, each, func(i int) (frames []byte) {
		for id := range each {
			frames = appendClientFrame(frames, opText, subscribeRequest(id+1, fmt.Sprintf("/users/%d/**", i*each+id)))
		}
		return frames
	})
}

// Audit replays the history of a pattern after a cursor, and verifies that it
// is exactly sent[p] messages from publisher p, in order.
func Audit(ctx context.Context, addr, pattern, cursor string, sent []int) error {
	c, err := join(ctx, Audience{Server: At(addr), Subscribers: 1, Publishers: len(sent)}, 1, func(int) []byte {
		return clientFrame(opText, replayRequest(pattern, cursor))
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

// join has subscriber i send frames(i), which make so many subscriptions.
func join(ctx context.Context, a Audience, subscriptions int, frames func(i int) []byte) (*Crowd, error) {
	c := &Crowd{readers: newReaders(), audience: a, subscribers: make([]*subscriber, a.Subscribers)}
	head := a.Of.head()

	connect := func(ctx context.Context, i int) error {
		socket, err := dialSocket(ctx, a.Server, new(net.Dialer))
		if err != nil {
			return fmt.Errorf("connect subscriber %d: %w", i, err)
		}
		s := &subscriber{
			socket: socket, audience: &c.audience, head: head, number: i % max(1, a.Of.Subjects),
			synced: make(chan struct{}), left: make(chan struct{}),
			tally: make(tally, a.Publishers), unsynced: subscriptions,
		}
		c.subscribers[i] = s
		c.running.Go(func() { c.check(i, s.run()) })
		c.check(i, socket.send(frames(i)))
		return wait(ctx, c.readers, s.synced)
	}

	var taken atomic.Int64
	dials, ctx := errgroup.WithContext(ctx)
	for range cmp.Or(a.Dials, 32) {
		dials.Go(func() (err error) {
			for i := int(taken.Add(1)); i <= a.Subscribers && err == nil; i = int(taken.Add(1)) {
				err = connect(ctx, i-1)
			}
			return err
		})
	}
	if err := dials.Wait(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Await waits until n messages have reached all their subscribers.
func (c *Crowd) Await(ctx context.Context, n int64) error {
	for c.floor.Load() < n {
		arrived := c.arrived()
		c.floor.Store(arrived)
		if arrived >= n {
			break
		}
		if err := wait(ctx, c.readers, time.After(pollInterval)); err != nil {
			if c.alive.Err() == nil {
				err = fmt.Errorf("%d of %d messages have arrived: %w", arrived, n, err)
			}
			return err
		}
	}
	return context.Cause(c.alive)
}

// Leave ends the subscriptions and verifies that each got exactly its share of sent[p]
// messages from publisher p. Since nothing may follow "unsubscribed", this
// also catches a repeat after the last message, and a connection that has died.
func (c *Crowd) Leave(ctx context.Context, sent []int) error {
	for i, s := range c.subscribers {
		c.check(i, s.send(c.audience.Server.Dialect.unsubscribe(c.audience.id(i), c.audience.subject(i))))
	}
	for i, s := range c.subscribers {
		if err := wait(ctx, c.readers, s.left); err != nil {
			return err
		}
		c.check(i, s.tally.verify(c.audience.Of.share(sent, s.number)))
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
			s.close()
		}
	}
	c.running.Wait()
}

// arrived counts the messages that the slowest subscriber has or, where subjects differ, that all have between them.
func (c *Crowd) arrived() int64 {
	if subjects := c.audience.Of.Subjects; subjects > 1 {
		return c.Deliveries() * int64(subjects) / int64(len(c.subscribers))
	}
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
