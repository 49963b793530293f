package session

import (
	"context"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
)

// mixedBytes ends a write where an urgent frame may have to wait for it.
const mixedBytes = 16 << 10

// Gather adds one write of what the client is owed to out, and returns what is needed next. Only if mayWait
// does it read the disk, or search or pack for long, and then not with frames that could go.
// After [push.NeedsFetch], the next call must be one that may wait.
func (s *Session) Gather(out *push.Buffer, mayWait bool) push.Status {
	const maxTurns = 64 // a turn is bounded, but may add nothing
	o, start := &s.Outbox, len(out.Bytes)
	if o.long != nil {
		s.packLongTurn(out)
		return push.Ready
	}
	out.Use(o.codec.Encoder)
	out.Limit = start + o.codec.WriteBytes
	if o.mixed.Load() {
		out.Limit = start + mixedBytes
	}
	for range maxTurns {
		ch, full := o.nextTurn(out, len(out.Bytes) == start)
		if full {
			break
		}
		if ch == nil {
			return push.Idle
		}
		before := len(out.Bytes)
		status := ch.source.Drain(out)
		if out.Failure != nil {
			ch.noteLoss(s, out.Failure)
			out.Failure = nil
		}
		if status != push.Idle {
			ch.Wake()
		}
		if status == push.NeedsFetch && mayWait && len(out.Bytes) == start {
			if !s.fetch(ch, out) {
				return push.Ready
			}
			status = push.Ready
		}
		if status != push.NeedsFetch {
			o.turns.charge(ch, len(out.Bytes)-before)
		}
		if ch.packed && !s.packTurn(out, before) || status == push.NeedsFetch {
			return push.NeedsFetch
		}
	}
	return push.Ready
}

// fetch has a subscription add its next page to out. If the disk cannot be read, it ends the session and reports false.
func (s *Session) fetch(ch *channel, out *push.Buffer) (ok bool) {
	err := s.host.Gateway.Usage.Scan(context.Background(), s.Payer(), func() error { return ch.source.(gateway.Subscription).Fetch(out) })
	if err != nil {
		s.host.Log.Error("replay failed", "error", err)
		s.Dismiss(wire.CloseOverloaded, err)
	}
	return err == nil
}
