package gateway

import (
	"context"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/presence"
	"github.com/tidegate/tidegate/gateway/view"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Reader serves subscriptions, snapshots and history to the callers who may read them.
// A page has what this node has applied, so its caller comes after a [Gateway.Sync].
type Reader struct {
	*parts
	views    *view.Views
	presence *presence.Reporter
}

// A Subscription is a source of frames for one reader. [fanout.Subscription] says what the methods do.
type Subscription interface {
	push.Describer
	Drain(*push.Buffer) push.Status
	Fetch(*push.Buffer) error
	Heartbeat()
	Allows(*grant.Caller) error
	Close()
}

// Subscribe is [fanout.Hub.Subscribe] for a caller. It may also wait for the journal, and for the back end.
func (r *Reader) Subscribe(ctx context.Context, caller *grant.Caller, id int64, want push.Subscribe, waker push.Waker, out *push.Buffer) (Subscription, error) {
	if !r.rights.Asks() {
		if err := caller.MayRead(want.Patterns); err != nil {
			return nil, err
		}
		return r.subscribe(ctx, caller, id, want, waker, out)
	}
	guard, err := r.rights.Guard(ctx, caller, id, want.Patterns, waker)
	if err != nil {
		return nil, err
	}
	s, err := r.subscribe(ctx, caller, id, want, waker, out)
	if err != nil {
		guard.Close()
		return nil, err
	}
	guard.Open(s)
	return guard, nil
}

// SubscribeLossy is [fanout.Hub.SubscribeLossy], in the payer's turn. It checks no grant.
func (r *Reader) SubscribeLossy(patterns subject.Set, payer fair.Payer, waker push.Waker) (*fanout.Subscription, error) {
	turn := r.usage.Routing(payer)
	defer turn.End()
	return r.hub.SubscribeLossy(patterns, payer, waker)
}

// subscribe checks no grant.
func (r *Reader) subscribe(ctx context.Context, caller *grant.Caller, id int64, want push.Subscribe, waker push.Waker, out *push.Buffer) (s Subscription, err error) {
	// A cursor that this node does not know may come from one that is further ahead.
	ahead := want.Cursor != nil && want.Conflate == 0 && fanout.Judge(new(r.hub.State()), *want.Cursor) == fault.UnknownCursor
	if ahead || r.cluster != nil && r.cluster.Stale() {
		if err := r.journal.Sync(ctx); err != nil {
			return nil, err
		}
	}
	want.Payer = caller.Payer()
	if want.Last == 0 {
		turn := r.usage.Routing(want.Payer)
		defer turn.End()
		return r.open(id, want, nil, waker, out)
	}
	err = r.usage.Search(ctx, want.Payer, func(pause func() error) (err error) {
		s, err = r.open(id, want, pause, waker, out)
		return err
	})
	return s, err
}

// open starts the kind of subscription that is wanted. Only a search for the last messages calls pause.
func (r *Reader) open(id int64, want push.Subscribe, pause func() error, waker push.Waker, out *push.Buffer) (Subscription, error) {
	switch {
	case want.Window != nil:
		return r.views.Open(id, want, waker, out)
	case want.Where == nil:
		return r.hub.Subscribe(id, want, waker, out)
	}
	search := search{store: r.store, payer: want.Payer, where: want.Where, pause: pause}
	return r.hub.SubscribeWhere(id, want, func(past history.Range, n int) (uint64, error) {
		after, _, err := search.last(past, n)
		return after, err
	}, waker, out)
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
