package socket

import (
	"cmp"
	"context"

	"github.com/tidegate/tidegate/gateway/dispatch"
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
)

// A source is a [fanout.Subscription] or a [dispatch.Worker].
type source interface {
	Drain(*protocol.Buffer) fanout.Status
	Allows(*grant.Caller) error
	Close()
}

// A channel is a source of frames and its place in the connection's turns.
type channel struct {
	conn     *conn
	source   source
	lane     uint8
	patterns uint16
	next     *channel // guarded by conn.mu; nil unless it waits for a turn
}

func (c *conn) subscribe(caller *grant.Caller, id int64, want protocol.Subscribe) error {
	return c.openChannel(caller, id, len(want.Patterns), func(waker fanout.Waker, out *protocol.Buffer) (source, message.Priority, error) {
		s, err := c.hub.gateway.Reader.Subscribe(context.Background(), caller, id, want, waker, out)
		return s, cmp.Or(want.Priority, c.hub.config.Subjects.Priority(want.Patterns)), err
	})
}

func (c *conn) consume(caller *grant.Caller, id int64, want protocol.Consume) error {
	return c.openChannel(caller, id, 0, func(waker fanout.Waker, out *protocol.Buffer) (source, message.Priority, error) {
		w, err := c.hub.gateway.Consumers.Consume(context.Background(), caller, id, want, waker)
		if err != nil {
			return nil, "", err
		}
		out.Notice(protocol.Notice{Op: "subscribed", ID: id, AckTimeoutMS: w.Settings.AckTimeoutMS})
		return w, cmp.Or(w.Settings.Priority, c.hub.config.Subjects.Priority(w.Settings.Patterns())), nil
	})
}

// pause answers after the last delivery, also if the worker has ended.
func (c *conn) pause(id int64) {
	if ch := c.channels[id]; ch != nil {
		w, ok := ch.source.(*dispatch.Worker)
		if !ok {
			c.send(protocol.Fail(protocol.Errorf(protocol.BadRequest, "only a worker can pause, and %d is a subscription; unsubscribe instead", id), nil, nil))
			return
		}
		w.Pause()
	}
	c.send(protocol.Notice{Op: "paused", ID: id})
}

// openChannel adds the source that open returns, after the first frames that open has put in out.
func (c *conn) openChannel(caller *grant.Caller, id int64, patterns int, open func(fanout.Waker, *protocol.Buffer) (source, message.Priority, error)) error {
	if err := cmp.Or(c.makeRoom(id, patterns), c.hub.door.Subscribes.Allow(caller, c.seat.Address, 1)); err != nil {
		return err
	}
	out := borrowBuffer()
	defer buffers.Put(out)
	ch := &c.first
	if ch.conn != nil { // it is used once, since a flusher may still hold one that has ended
		ch = new(channel)
	}
	ch.conn, ch.patterns = c, uint16(patterns)
	source, priority, err := open(ch, out)
	if err != nil {
		if protocol.Internal(err) {
			c.hub.log.Error("subscribe failed", "error", err)
		}
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	ch.source, ch.lane = source, laneOf(priority)
	for _, other := range c.channels { // if any two differ, mixed is set already
		if other.lane != ch.lane {
			c.mixed.Store(true)
		}
		break
	}
	if c.channels == nil {
		c.channels = make(map[int64]*channel)
	}
	c.channels[id] = ch
	c.patterns += patterns
	c.queue(out.Bytes)
	c.enqueue(ch)
	return nil
}

// makeRoom returns an error unless a channel with the given id can be added. It first
// drops the workers that the gateway has dismissed, since only the reader changes the map.
func (c *conn) makeRoom(id int64, patterns int) error {
	limit := c.hub.config.Limits.Subscriptions
	if c.channels[id] != nil || len(c.channels) >= limit {
		for id, ch := range c.channels {
			if w, ok := ch.source.(*dispatch.Worker); ok && w.Dismissed() {
				c.dropChannel(id)
			}
		}
	}
	switch {
	case c.channels[id] != nil:
		return protocol.Errorf(protocol.BadRequest, "the id %d is in use, and that subscription goes on; choose another or unsubscribe first", id)
	case len(c.channels) >= limit:
		return protocol.Errorf(protocol.TooLarge,
			`this connection has its limit of %d subscriptions (limits.subscriptions); end one, or combine them with "subjects"`, limit)
	case c.patterns+patterns > c.hub.config.Limits.Patterns:
		return protocol.Errorf(protocol.TooLarge,
			"that would give this connection more than %d patterns (limits.patterns); use wildcards", c.hub.config.Limits.Patterns)
	}
	return nil
}

// endChannel closes a channel, if there is one, and sends the last frame with its id.
func (c *conn) endChannel(id int64, last any) {
	c.dropChannel(id)
	c.send(last)
}

func (c *conn) dropChannel(id int64) {
	if ch := c.channels[id]; ch != nil {
		ch.source.Close()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.channels, id)
		c.patterns -= int(ch.patterns)
		c.turns.remove(ch)
	}
}
