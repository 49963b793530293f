package fanout

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// Subscribe starts a subscription and adds its first frames to out, beginning with
// subscribed. It may wait for the disk. The subscription is then [push.Ready].
// After an error, out is unchanged.
func (h *Hub) Subscribe(id int64, want push.Subscribe, waker push.Waker, out *push.Buffer) (*Subscription, error) {
	return h.subscribe(id, want, h.history.Last, waker, out)
}

// A LastFunc finds where the last n messages begin, as [history.Store.Last] does.
type LastFunc func(r history.Range, n int) (after uint64, err error)

func (h *Hub) subscribe(id int64, want push.Subscribe, last LastFunc, waker push.Waker, out *push.Buffer) (*Subscription, error) {
	s := &Subscription{hub: h, payer: want.Payer, place: place{waker: waker}, frames: framer{id: id, noSnapshots: want.NoSnapshots, patched: want.Delta}}
	h.mu.Lock()
	var err error
	if s.place.feed, err = h.feeds.join(want.Patterns, want.Payer); err != nil {
		h.mu.Unlock()
		return nil, err
	}
	if want.Conflate > 0 {
		s.conflate(want.Conflate, want.Delta)
		want.Cursor = nil
	}
	c := s.beginCatchUp()
	state := h.state
	h.mu.Unlock()
	h.counters.Subscriptions.Add(1)
	c.full = !want.NoSnapshots
	if want.Have != nil {
		c.full, c.sparse, c.compare = false, true, newComparison(*want.Have)
	}

	switch {
	case want.Cursor != nil:
		c.resume(*want.Cursor, &state, out)
	case want.Last > 0 && state.Lineage.Delivery == message.Guaranteed:
		if err := c.replay.rewind(want.Last, last, &state, out); err != nil {
			s.Close()
			return nil, err
		}
	default:
		s.frames.notify(out, push.Notice{Op: "subscribed", Cursor: c.replay.head})
	}
	return s, nil
}

// resume answers with the client's own cursor, never the head: if the connection
// breaks right after that frame, the client must still be owed what it missed.
func (c *catchUp) resume(from message.Cursor, state *history.State, out *push.Buffer) {
	c.sub.frames.notify(out, push.Notice{Op: "subscribed", Cursor: from})
	if reason := Judge(state, from); reason != "" {
		c.resync(reason, out)
		return
	}
	c.replay.startAfter(from.Seq, from.Trims, push.Recovered)
}

// rewind starts before the last n messages. It reads their first page at once and takes
// it as it finds it, because until the client has a cursor no trim can leave a gap.
func (r *replay) rewind(n int, last LastFunc, state *history.State, out *push.Buffer) error {
	after, err := last(history.Range{Patterns: r.feed.patterns, After: state.Lineage.Start, Through: r.head.Seq}, n)
	if err != nil {
		return err
	}
	r.startAfter(after, state.Trims, push.Historical)

	start := len(out.Bytes)
	r.frames.notify(out, push.Notice{Op: "subscribed", Cursor: r.at})
	if r.at.Seq, err = r.readPage(out); err != nil {
		out.Bytes = out.Bytes[:start]
	}
	return err
}

// Judge returns why a client's cursor is no place in this history, or nothing if it is one.
func Judge(state *history.State, c message.Cursor) fault.Code {
	switch {
	case state.Lineage.Delivery == message.Standard:
		return fault.NoHistory
	case !state.Knows(c.Epoch, c.Seq) || c.Trims > state.Trims:
		return fault.UnknownCursor
	default:
		return ""
	}
}
