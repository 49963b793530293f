package gateway

import (
	"context"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
)

// Subscribe starts a subscription and adds its first frames to out, beginning with
// subscribed. It may wait for the disk or the journal. The subscription is then [Ready].
// After an error, out is unchanged.
func (g *Gateway) Subscribe(ctx context.Context, caller *grant.Caller, id int64, want protocol.Subscribe, waker Waker, out *protocol.Buffer) (*Subscription, error) {
	if err := caller.MayRead(want.Patterns); err != nil {
		return nil, err
	}
	s := &Subscription{gateway: g, id: id, waker: waker, noSnapshots: want.NoSnapshots}
	if want.Conflate > 0 {
		s.conflate(want.Conflate)
		want.Cursor = nil
	}
	// A cursor that this node does not know may come from one that is further ahead.
	if state := g.currentState(); want.Cursor != nil && judge(&state, *want.Cursor) == protocol.UnknownCursor {
		if err := g.Sync(ctx); err != nil {
			return nil, err
		}
	}

	g.mu.Lock()
	s.feed = g.feeds.join(want.Patterns)
	c := s.beginCatchUp()
	state := g.state
	g.mu.Unlock()
	g.Counters.Subscriptions.Add(1)
	c.full = !want.NoSnapshots

	switch {
	case want.Cursor != nil:
		s.resume(*want.Cursor, &state, out)
	case want.Last > 0 && state.Lineage.Delivery == message.Guaranteed:
		if err := s.rewind(want.Last, &state, out); err != nil {
			s.Close()
			return nil, err
		}
	default:
		s.notify(out, protocol.Notice{Op: "subscribed", Cursor: c.head})
	}
	return s, nil
}

// resume answers with the client's own cursor, never the head: if the connection
// breaks right after that frame, the client must still be owed what it missed.
func (s *Subscription) resume(from protocol.Cursor, state *history.State, out *protocol.Buffer) {
	s.notify(out, protocol.Notice{Op: "subscribed", Cursor: from})
	if reason := judge(state, from); reason != "" {
		s.resync(reason, out)
		return
	}
	s.catchUp.replayAfter(from.Seq, from.Trims, protocol.Recovered)
}

// rewind starts before the last n messages. It reads their first page at once and takes
// it as it finds it, because until the client has a cursor no trim can leave a gap.
func (s *Subscription) rewind(n int, state *history.State, out *protocol.Buffer) error {
	c := s.catchUp
	after, err := s.gateway.store.Last(history.Range{Patterns: s.Patterns(), After: state.Lineage.Start, Through: c.head.Seq}, n)
	if err != nil {
		return err
	}
	c.replayAfter(after, state.Trims, protocol.Historical)

	start := len(out.Bytes)
	s.notify(out, protocol.Notice{Op: "subscribed", Cursor: c.at})
	if c.at.Seq, err = s.readPage(out); err != nil {
		out.Bytes = out.Bytes[:start]
	}
	return err
}
