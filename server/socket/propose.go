package socket

import (
	"context"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
)

func (c *conn) publish(caller *grant.Caller, r *protocol.Request) {
	ref, batch := r.Ref, r.Batch
	answer := func(outcome entry.Outcome) any {
		switch {
		case outcome.Err != nil && batch:
			return protocol.Fail(outcome.Err, nil, ref)
		case outcome.Err != nil:
			return protocol.Fail(protocol.WithoutIndex(outcome.Err), nil, ref)
		case ref == nil:
			return nil
		case batch:
			return protocol.Published{Op: "published", Ref: *ref, Results: outcome.Results}
		default:
			return protocol.Published{Op: "published", Ref: *ref, Result: &outcome.Results[0]}
		}
	}
	c.propose(len(r.Drafts), answer, func(done func(entry.Outcome)) error {
		if err := c.hub.door.Publishes.Allow(caller, c.seat.Address, len(r.Drafts)); err != nil {
			return err
		}
		return c.hub.gateway.Publisher.PublishAsync(context.Background(), caller, r.Drafts, done)
	})
}

// settle carries out ack, nack, reject and extend. Its errors have no id, which would seem to end the worker.
func (c *conn) settle(caller *grant.Caller, r *protocol.Request) {
	ref := r.Ref
	answer := func(outcome entry.Outcome) any {
		switch {
		case outcome.Err != nil:
			return protocol.Fail(outcome.Err, nil, ref)
		case ref == nil:
			return nil
		default:
			return protocol.OK{Op: "ok", Ref: *ref, Duplicate: outcome.Changed == 0, Results: outcome.Results}
		}
	}
	c.propose(1+len(r.Drafts), answer, func(done func(entry.Outcome)) error {
		if len(r.Drafts) > 0 {
			if err := c.hub.door.Publishes.Allow(caller, c.seat.Address, len(r.Drafts)); err != nil {
				return err
			}
		}
		return c.hub.gateway.Consumers.Settle(context.Background(), caller, r.Answer, r.Drafts, done)
	})
}

// propose has submit hand an entry to the journal, and returns, so that a client's
// requests share syncs. The frame that answer makes of the outcome, if any, is sent later.
func (c *conn) propose(weight int, answer func(entry.Outcome) any, submit func(done func(entry.Outcome)) error) {
	done := func(outcome entry.Outcome) {
		var frame []byte
		if a := answer(outcome); a != nil {
			frame = textFrame(a)
		}

		c.mu.Lock()
		defer c.mu.Unlock()
		if frame != nil {
			c.queue(frame)
		}
		c.publishing -= weight
		c.room.Broadcast()
		c.stopIfAnswered()
	}

	c.mu.Lock()
	c.publishing += weight
	stopping := c.stopping
	c.mu.Unlock()

	if stopping {
		done(entry.Outcome{Err: c.hub.ending.Cause})
	} else if err := submit(done); err != nil {
		done(entry.Outcome{Err: err})
	}
}
