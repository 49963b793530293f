package mqtt

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/server/mqtt/packet"
	"github.com/tidegate/tidegate/server/session"
)

// resumePatience is how long a CONNACK may wait for the back end's answers about the session's subscriptions.
const resumePatience = 2 * time.Second

// subscriptions are what a connection is sent. Each has a channel for its messages at QoS 0, and the
// sender has one for all else. Except for answer, the methods are called by the
// request that is running, one at a time. An error from one of them ends the connection.
type subscriptions struct {
	conn   *conn
	sender push.Waker

	// Requests only.
	lastID   int64
	noLocals int32

	aliases *aliases // flusher only; nil until one is given out

	mu         sync.Mutex // held while a channel is drained; never across I/O, nor while waiting for the journal
	table      table      // only requests change it, so they read it without the lock
	anyStopped bool       // see [subscription.stopped]
	retained   *retained  // nil unless retained messages are under way
}

// resume opens the subscriptions that the session has, as far as the present token allows them, and removes the others from it.
// It comes before CONNACK, so that they miss nothing after that, and nothing is sent until start.
func (s *subscriptions) resume(c *conn) error {
	ctx := context.Background()
	s.conn, s.sender = c, c.Channels.Attach((*sender)(s))
	var changed []topic.Subscription
	var refused []string
	head := c.Host().Gateway.Seq()
	rights := rightsCheck{conn: c, deadline: time.Now().Add(resumePatience)}
	for _, stored := range c.mqtt.Subscriptions() {
		rights.earlier = stored.Patterns
		filter, err := topic.ParseFilter(stored.Text) // this token may cover more of it
		if err != nil {
			return err
		}
		sub, err := s.open(ctx, filter, &rights)
		switch {
		case isRefusal(err):
			c.note(packet.SUBSCRIBE, packet.NotAuthorized, err)
			c.noteSubscribe(stored.Text, err)
			refused = append(refused, stored.Text)
			continue
		case err != nil:
			return err
		case !slices.Equal(sub.Patterns, stored.Patterns):
			stored.Filter = sub.Filter
			changed = append(changed, stored)
		}
		s.configure(sub, stored, 0, true)
		if sub.QoS == 0 {
			sub.queued = span{0, head} // what the queue still has from when its QoS was higher
		}
	}
	if len(changed)+len(refused) > 0 {
		if err := c.mqtt.Change(ctx, c.Caller(), changed, refused); err != nil {
			return err
		}
	}
	s.resumeRetained()
	return nil
}

// start follows resume, once CONNACK is queued.
func (s *subscriptions) start() {
	s.setPhase(acknowledged, s.table.list...)
	s.conn.mqtt.Outgoing.Start(s.sender)
	s.sender.Wake()
}

// open adds a subscription that sends nothing yet. It holds the client back while that is over a rate.
func (s *subscriptions) open(ctx context.Context, filter topic.Filter, rights *rightsCheck) (*subscription, error) {
	s.lastID++
	sub := &subscription{subs: s, channel: s.lastID, Subscription: topic.Subscription{Filter: filter}}
	channels := &s.conn.Channels
	err := s.holdBack(ctx, func() error {
		if err := s.admit(sub.channel, len(filter.Patterns), rights.earlier != nil); err != nil {
			return err
		}
		return channels.Open(sub.channel, filter.Patterns, func(waker push.Waker) (session.Source, error) {
			sub.Filter, sub.waker = filter, waker
			return sub, sub.open(ctx, rights)
		})
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.table.add(sub)
	return sub, nil
}

// admit lets a session keep what it has, even if a limit has been lowered since.
func (s *subscriptions) admit(id int64, patterns int, resumed bool) error {
	c := s.conn
	if resumed {
		return c.Host().Limits.AllowRead(c.Payer())
	}
	return c.Channels.Admit(id, patterns)
}

// holdBack calls try again for as long as that is over a rate, and the connection lasts.
func (s *subscriptions) holdBack(ctx context.Context, try func() error) error {
	for {
		err := try()
		limited, ok := errors.AsType[*fault.Error](err)
		if !ok || limited.Code != fault.RateLimited || s.closing() {
			return err
		}
		select {
		case <-time.After(limited.RetryAfter()):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *subscriptions) closing() bool {
	closed, _ := s.conn.Outbox.Closed()
	return closed
}

// configure gives a subscription the options that the session has had for it since the message with the given seq.
// It returns the hub's position, after which every standard message reaches it.
func (s *subscriptions) configure(sub *subscription, options topic.Subscription, seq uint64, fresh bool) (position uint64) {
	s.noLocals += countIf(options.NoLocal) - countIf(sub.NoLocal)
	s.mu.Lock()
	defer s.mu.Unlock()
	sub.configure(options, seq, fresh)
	if sub.live != nil {
		position = sub.live.Begin(fresh)
		sub.live.StopAt(uint64(min(sub.QoS, 1))) // at the first guaranteed message, unless those come from the hub too
	}
	return position
}

func countIf(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}

func (s *subscriptions) setPhase(to phase, subs ...*subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range subs {
		sub.phase = to
		if to == acknowledged {
			sub.waker.Wake()
		}
	}
}

// remove ends a subscription. A reply that follows comes after its last new message.
func (s *subscriptions) remove(sub *subscription) {
	s.noLocals -= countIf(sub.NoLocal)
	s.mu.Lock()
	s.table.remove(sub)
	if r := s.retained; r != nil {
		r.cancel(sub)
		r.proceed()
	}
	s.mu.Unlock()
	s.conn.Channels.Remove(sub.channel)
	s.sender.Wake() // it may have been waiting for this one
}

// noLocal reports whether the connection's messages must say whose they are.
func (s *subscriptions) noLocal() bool {
	return s.noLocals > 0
}

// close follows the last request and its answer, and comes before [session.Session.Finish]. It may come without resume.
func (s *subscriptions) close() {
	s.mu.Lock()
	r := s.retained
	s.mu.Unlock()
	if r != nil {
		r.close()
	}
}
