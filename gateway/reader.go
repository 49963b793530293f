package gateway

import (
	"cmp"
	"context"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/view"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
)

// A Reader serves subscriptions, snapshots and history to the callers who may read them.
// A page has what this node has applied, so its caller comes after a [Gateway.Sync].
type Reader struct {
	*parts
	views *view.Views
}

// A Subscription is a source of frames for one reader. [fanout.Subscription] says what the methods do.
type Subscription interface {
	Drain(*push.Buffer) push.Status
	Fetch(*push.Buffer) error
	Heartbeat()
	Allows(*grant.Caller) error
	Close()
}

// Subscribe is [fanout.Hub.Subscribe] for a caller. It may also wait for the journal.
func (r *Reader) Subscribe(ctx context.Context, caller *grant.Caller, id int64, want push.Subscribe, waker push.Waker, out *push.Buffer) (s Subscription, err error) {
	if err := caller.MayRead(want.Patterns); err != nil {
		return nil, err
	}
	// A cursor that this node does not know may come from one that is further ahead.
	if want.Cursor != nil && want.Conflate == 0 && fanout.Judge(new(r.hub.State()), *want.Cursor) == fault.UnknownCursor {
		if err := r.journal.Sync(ctx); err != nil {
			return nil, err
		}
	}
	want.Payer = caller.Payer()
	if want.Window != nil {
		turn := r.usage.Routing(want.Payer)
		defer turn.End()
		return r.views.Open(id, want, waker, out)
	}
	if want.Last == 0 {
		turn := r.usage.Routing(want.Payer)
		defer turn.End()
		return r.hub.Subscribe(id, want, waker, out)
	}
	err = r.usage.Scan(ctx, want.Payer, func() (err error) {
		s, err = r.hub.Subscribe(id, want, waker, out)
		return err
	})
	return s, err
}

// listingBytes ends an answer: no message is added once it is this large.
const listingBytes = 4 << 20

// A listing gathers the messages of one answer, up to a count and a size.
type listing struct {
	messages []*push.Encoded
	limit    int
	room     int  // in bytes
	more     bool // it has turned a message away
}

func (l *listing) add(m *push.Encoded) bool {
	if m.Expired() {
		return true
	}
	l.more = len(l.messages) == l.limit || l.room <= 0
	if !l.more {
		l.messages = append(l.messages, m)
		l.room -= m.Size()
	}
	return !l.more
}

// History returns a page of guaranteed messages. It fails with the reason for a resync
// where a subscriber with the same cursor would get one.
func (r *Reader) History(ctx context.Context, caller *grant.Caller, q wire.HistoryQuery) (wire.HistoryPage, error) {
	if err := caller.MayRead(q.Patterns); err != nil {
		return wire.HistoryPage{}, err
	}
	state := r.hub.State()
	var at message.Cursor
	err := r.usage.Scan(ctx, caller.Payer(), func() (err error) {
		at, err = r.historyStart(&state, q)
		return err
	})
	if err != nil {
		return wire.HistoryPage{}, err
	}

	list := listing{limit: q.Limit, room: cmp.Or(q.MaxBytes, listingBytes)}
	for at.Seq < state.Head && !list.more {
		kept := len(list.messages)
		wanted := history.Range{Patterns: q.Patterns, After: at.Seq, Through: state.Head}
		var reached uint64
		var gap bool
		err := r.usage.Scan(ctx, caller.Payer(), func() (err error) {
			reached, err = r.store.Read(wanted, func(m *message.Message) bool {
				return list.add(new(push.Encode(m, message.Cursor{})))
			})
			// Without a cursor, the listing starts wherever history does when it is read.
			gap = (q.Cursor != nil || kept > 0) && r.store.Gap(q.Patterns, at.Seq, at.Trims)
			return err
		})
		if err != nil {
			return wire.HistoryPage{}, err
		}
		if gap {
			if kept == 0 {
				return wire.HistoryPage{}, goneError(fault.HistoryTrimmed)
			}
			return wire.HistoryPage{Messages: list.messages[:kept], Cursor: at, More: true}, nil
		}
		at.Seq = reached
	}
	if list.more {
		at.Seq-- // the read stopped on the message that did not fit
	} else {
		at.Trims = 0
	}
	return wire.HistoryPage{Messages: list.messages, Cursor: at, More: list.more}, nil
}

func (r *Reader) historyStart(state *history.State, q wire.HistoryQuery) (at message.Cursor, err error) {
	at = message.Cursor{Epoch: state.Epoch(), Seq: state.Floor, Trims: state.Trims}
	if q.Cursor != nil {
		if reason := fanout.Judge(state, *q.Cursor); reason != "" {
			return at, goneError(reason)
		}
		at.Seq, at.Trims = q.Cursor.Seq, q.Cursor.Trims
		return at, nil
	}
	if state.Lineage.Delivery == message.Standard {
		return at.At(state.Head), nil
	}
	if q.Since > 0 {
		at.Seq, err = r.store.Since(history.Range{After: at.Seq, Through: state.Head}, q.Since)
	}
	if q.Last > 0 && err == nil {
		at.Seq, err = r.store.Last(history.Range{Patterns: q.Patterns, After: at.Seq, Through: state.Head}, q.Last)
	}
	return at, err
}

func goneError(reason fault.Code) error {
	cause := map[fault.Code]string{
		fault.HistoryTrimmed: "retention has removed messages that follow the cursor",
		fault.UnknownCursor:  "the cursor is malformed or comes from another history",
		fault.NoHistory:      "this server keeps no history (delivery: standard)",
	}[reason]
	return fault.Errorf(reason, "%s; read the snapshots, or ask again without a cursor", cause)
}
