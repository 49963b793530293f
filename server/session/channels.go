package session

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/dispatch"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/admit"
)

// A Drainer adds the frames that it has to a buffer.
type Drainer interface {
	Drain(*push.Buffer) push.Status
}

// A Source is a [gateway.Subscription], a [dispatch.Worker], or what a listener has made of such.
type Source interface {
	Drainer
	push.Describer
	Allows(*grant.Caller) error
	Close()
}

// A channel is a source of frames and its place in the outbox's turns.
type channel struct {
	outbox   *Outbox
	source   Source
	next     *channel // guarded by the outbox; nil unless it waits for a turn
	lane     uint8
	packed   bool // its turns go through the codec's packer
	patterns uint16
	bytes    int32 // of memory
	id       int64
}

// Wake gives the channel a turn.
func (ch *channel) Wake() {
	ch.outbox.mu.Lock()
	defer ch.outbox.mu.Unlock()
	ch.outbox.giveTurn(ch)
}

// dismissed reports whether the gateway has ended the channel, and its last frame has been gathered.
func (ch *channel) dismissed() bool {
	s, ok := ch.source.(interface{ Dismissed() bool })
	return ok && s.Dismissed()
}

// Channels are a session's subscriptions and workers, by the ids that the client gave them.
// Only the request that is running may call the exported methods, except for [Channels.Standings].
type Channels struct {
	first    channel // the room for the first one
	session  *Session
	patterns int // of all the subscriptions
	memory   admit.Subscriptions

	mu   sync.Mutex // held to change list, and to read it outside a request
	list []*channel // sorted by id
}

// A Denial is a channel that was ended because the caller's new grant does not cover it.
type Denial struct {
	ID  int64
	Err error
}

var buffers = sync.Pool{New: func() any { return new(push.Buffer) }}

// Admit returns an error unless the session's limits and the caller's rate allow another channel.
// It first removes the channels that the gateway has dismissed, if they are in the way.
func (c *Channels) Admit(id int64, patterns int) error {
	s := c.session
	limits := &s.host.Config.Load().Limits
	if c.Has(id) || len(c.list) >= limits.Subscriptions || c.patterns+patterns > limits.Patterns {
		for _, ch := range c.all() {
			if ch.dismissed() {
				c.Remove(ch.id)
			}
		}
	}
	rateErr := s.host.Limits.AllowRead(s.Payer())
	switch {
	case c.Has(id):
		return fault.Errorf(fault.BadRequest, "the id %d is in use, and that subscription goes on; choose another or unsubscribe first", id)
	case len(c.list) >= limits.Subscriptions:
		return fault.Errorf(fault.TooLarge,
			`this connection has its limit of %d subscriptions (limits.subscriptions); end one, or combine them with "subjects"`, limits.Subscriptions)
	case c.patterns+patterns > limits.Patterns:
		return fault.Errorf(fault.TooLarge,
			"that would give this connection more than %d patterns (limits.patterns); use wildcards", limits.Patterns)
	}
	return rateErr
}

// Subscribe adds a subscription, under an id that [Channels.Admit] has allowed. It may wait for the disk or the journal.
func (c *Channels) Subscribe(ctx context.Context, id int64, want push.Subscribe) error {
	host := c.session.host
	return c.add(id, want, func(waker push.Waker, out *push.Buffer) (Source, message.Priority, error) {
		s, err := host.Gateway.Reader.Subscribe(ctx, c.session.Caller(), id, want, waker, out)
		if err == nil {
			s, err = c.Count(s, want.Patterns)
		}
		return s, cmp.Or(want.Priority, host.Config.Load().Subjects.Priority(want.Patterns)), err
	})
}

// Count is [gateway.Reader.Count], at the caller's rate.
func (c *Channels) Count(s gateway.Subscription, patterns subject.Set) (gateway.Subscription, error) {
	host, payer := c.session.host, c.session.Payer()
	return host.Gateway.Reader.Count(s, payer, patterns, func(subjects int) error { return host.Limits.AllowWatch(payer, subjects) })
}

// Open is [Channels.Subscribe] for a subscription that the listener makes itself, and that never needs a fetch.
func (c *Channels) Open(id int64, patterns subject.Set, open func(push.Waker) (Source, error)) error {
	return c.add(id, push.Subscribe{Patterns: patterns}, func(waker push.Waker, _ *push.Buffer) (Source, message.Priority, error) {
		source, err := open(waker)
		return source, c.session.host.Config.Load().Subjects.Priority(patterns), err
	})
}

// Attach lets a source that is part of the connection itself take turns, once the waker is woken.
// It has no id, counts against no limit, and never needs a fetch.
func (c *Channels) Attach(source Drainer) push.Waker {
	return &channel{outbox: &c.session.Outbox, source: attached{source}, lane: normalLane}
}

type attached struct{ Drainer }

func (attached) Allows(*grant.Caller) error { return nil }
func (attached) Describe(*push.Standing)    {}
func (attached) Close()                     {}

// Consume adds a worker, under an id that [Channels.Admit] has allowed. It waits for the journal.
func (c *Channels) Consume(ctx context.Context, id int64, want wire.Consume) error {
	host := c.session.host
	return c.add(id, push.Subscribe{}, func(waker push.Waker, out *push.Buffer) (Source, message.Priority, error) {
		w, err := host.Gateway.Consumers.Consume(ctx, c.session.Caller(), id, want, waker)
		if err != nil {
			return nil, "", err
		}
		out.Notice(push.Notice{Op: "subscribed", ID: id, AckTimeoutMS: w.Settings.AckTimeoutMS, Dropped: w.Dropped})
		return w, cmp.Or(w.Settings.Priority, host.Config.Load().Subjects.Priority(w.Settings.Patterns())), nil
	})
}

// add adds the source that open returns, after the first frames that open has put in out. A worker wants nothing.
func (c *Channels) add(id int64, want push.Subscribe, open func(push.Waker, *push.Buffer) (Source, message.Priority, error)) error {
	outbox, limits, patterns := &c.session.Outbox, c.session.host.Limits, want.Patterns
	bytes := admit.SubscriptionBytes(&want)
	if err := limits.Subscribe(&c.memory, c.session, c.session.Payer(), bytes); err != nil {
		return err
	}
	out := buffers.Get().(*push.Buffer)
	defer buffers.Put(out)
	out.Use(outbox.codec.Encoder)
	out.Bytes, out.Limit, out.Messages = out.Bytes[:0], outbox.codec.WriteBytes, 0
	ch := &c.first
	if ch.outbox != nil { // it is used once, since a flusher may still hold one that has ended
		ch = new(channel)
	}
	ch.outbox, ch.id, ch.patterns, ch.bytes = outbox, id, uint16(len(patterns)), bytes
	source, priority, err := open(ch, out)
	if err != nil {
		limits.Unsubscribe(&c.memory, bytes)
		return err
	}
	c.session.host.Gateway.Counters.Delivered.Add(out.Messages)
	ch.packed = want.Compress && outbox.codec.Packer != nil
	if ch.packed {
		out.Bytes = c.session.packSlowly(out.Bytes[:0], out.Bytes)
	}

	ch.lane = laneOf(priority)
	if len(c.list) > 0 && c.list[0].lane != ch.lane { // if any two differ, mixed is set already
		outbox.mixed.Store(true)
	}
	c.patterns += len(patterns)
	c.mu.Lock()
	defer c.mu.Unlock()
	i, _ := c.search(id)
	c.list = slices.Insert(c.list, i, ch)
	outbox.open(ch, source, out.Bytes)
	return nil
}

func (c *Channels) search(id int64) (index int, found bool) {
	return slices.BinarySearchFunc(c.list, id, func(ch *channel, id int64) int { return cmp.Compare(ch.id, id) })
}

// Has reports whether a channel has the given id.
func (c *Channels) Has(id int64) bool {
	_, ok := c.search(id)
	return ok
}

// Dismissed reports whether the gateway has ended the channel with the given id, and its last frame has been gathered.
func (c *Channels) Dismissed(id int64) bool {
	i, ok := c.search(id)
	return ok && c.list[i].dismissed()
}

// Pause stops the deliveries to a worker, if there is one. A reply that follows comes after the last of them.
func (c *Channels) Pause(id int64) error {
	i, ok := c.search(id)
	if !ok {
		return nil
	}
	w, ok := c.list[i].source.(*dispatch.Worker)
	if !ok {
		return fault.Errorf(fault.BadRequest, "only a worker can pause, and %d is a subscription; unsubscribe instead", id)
	}
	w.Pause()
	return nil
}

// Remove ends a channel, if there is one. A reply that follows comes after its last frame.
func (c *Channels) Remove(id int64) {
	i, ok := c.search(id)
	if !ok {
		return
	}
	ch := c.list[i]
	c.end(ch)
	ch.outbox.remove(ch)
	c.patterns -= int(ch.patterns)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = slices.Delete(c.list, i, i+1)
}

func (c *Channels) removeDenied(caller *grant.Caller) (denied []Denial) {
	for _, ch := range c.all() {
		if err := ch.source.Allows(caller); err != nil {
			ch.noteLoss(c.session, err)
			c.Remove(ch.id)
			denied = append(denied, Denial{ch.id, err})
		}
	}
	return denied
}

func (c *Channels) removeSubscriptions() {
	for _, ch := range c.all() {
		if _, ok := ch.source.(gateway.Subscription); ok {
			c.Remove(ch.id)
		}
	}
}

func (c *Channels) close() {
	for _, ch := range c.list {
		c.end(ch)
	}
}

// end lets a worker leave only after its verdicts, or what it has acknowledged would be sent to another.
func (c *Channels) end(ch *channel) {
	if w, ok := ch.source.(*dispatch.Worker); ok && !ch.outbox.answered() {
		w.Pause()
		ch.outbox.awaitAnswers()
	}
	host := c.session.host
	turn := host.Gateway.Usage.Routing(c.session.Payer())
	ch.source.Close()
	turn.End()
	host.Limits.Unsubscribe(&c.memory, ch.bytes)
}

func (c *Channels) heartbeat() {
	for _, ch := range c.all() {
		if s, ok := ch.source.(gateway.Subscription); ok {
			s.Heartbeat()
		}
	}
}

// Standings describes the channels, by id.
func (c *Channels) Standings() []push.Standing {
	channels := slices.DeleteFunc(c.all(), (*channel).dismissed)
	standings := make([]push.Standing, len(channels))
	for i, ch := range channels {
		standings[i].ID = ch.id
		ch.source.Describe(&standings[i])
	}
	return standings
}

// all returns a copy of the list.
func (c *Channels) all() []*channel {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.list)
}
