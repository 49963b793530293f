package gateway

import (
	"context"
	"math"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// listingBytes ends an answer: no message is added once it is this large.
const listingBytes = 4 << 20

// A listing gathers the messages of one answer, up to a count and a size.
type listing struct {
	messages []*protocol.Encoded
	limit    int
	bytes    int
	more     bool // it has turned a message away
}

func (l *listing) add(m *protocol.Encoded) bool {
	if m.Expired() {
		return true
	}
	if l.more = len(l.messages) == l.limit || l.bytes >= listingBytes; !l.more {
		l.messages = append(l.messages, m)
		l.bytes += m.Size()
	}
	return !l.more
}

// beginRead returns a state that has all that was acknowledged, on whichever node.
func (g *Gateway) beginRead(ctx context.Context, caller *grant.Caller, patterns subject.Set) (history.State, error) {
	if err := caller.MayRead(patterns); err != nil {
		return history.State{}, err
	}
	err := g.Sync(ctx)
	return g.currentState(), err
}

// Snapshots returns a page of snapshots, none older than its cursor.
func (g *Gateway) Snapshots(ctx context.Context, caller *grant.Caller, q protocol.SnapshotQuery) (protocol.SnapshotPage, error) {
	state, err := g.beginRead(ctx, caller, q.Patterns)
	if err != nil {
		return protocol.SnapshotPage{}, err
	}
	list := listing{limit: q.Limit}
	g.walkSnapshots(q.Patterns, q.After, func(v *snapshot.Version) bool { return list.add(&v.Encoded) })

	page := protocol.SnapshotPage{Messages: list.messages, Cursor: protocol.Cursor{Epoch: state.Epoch(), Seq: state.Head}}
	if list.more {
		page.NextPage = protocol.PageAfter(list.messages[len(list.messages)-1].Subject)
	}
	return page, nil
}

// walkSnapshots visits the latest snapshots until visit returns false. It calls visit under
// the read lock, which it releases now and then.
func (g *Gateway) walkSnapshots(patterns subject.Set, after subject.Subject, visit func(*snapshot.Version) bool) {
	for done, wanted := false, true; !done && wanted; {
		g.mu.RLock()
		after, done = g.snapshots.Walk(patterns, after, math.MaxUint64, func(v *snapshot.Version) bool {
			wanted = v.Deleted || visit(v)
			return wanted
		})
		g.mu.RUnlock()
	}
}

// History returns a page of guaranteed messages. It fails with the reason for a resync
// where a subscriber with the same cursor would get one.
func (g *Gateway) History(ctx context.Context, caller *grant.Caller, q protocol.HistoryQuery) (protocol.HistoryPage, error) {
	state, err := g.beginRead(ctx, caller, q.Patterns)
	if err != nil {
		return protocol.HistoryPage{}, err
	}
	at, err := g.historyStart(&state, q)
	if err != nil {
		return protocol.HistoryPage{}, err
	}

	list := listing{limit: q.Limit}
	for at.Seq < state.Head && !list.more {
		kept := len(list.messages)
		wanted := history.Range{Patterns: q.Patterns, After: at.Seq, Through: state.Head}
		reached, err := g.store.Read(wanted, func(m *message.Message) bool {
			return list.add(new(protocol.Encode(m, protocol.Cursor{})))
		})
		if err != nil {
			return protocol.HistoryPage{}, err
		}
		// Without a cursor, the listing starts wherever history does when it is read.
		if (q.Cursor != nil || kept > 0) && g.store.Gap(q.Patterns, at.Seq, at.Trims) {
			if kept == 0 {
				return protocol.HistoryPage{}, goneError(protocol.HistoryTrimmed)
			}
			return protocol.HistoryPage{Messages: list.messages[:kept], Cursor: at, More: true}, nil
		}
		at.Seq = reached
	}
	if list.more {
		at.Seq-- // the read stopped on the message that did not fit
	} else {
		at.Trims = 0
	}
	return protocol.HistoryPage{Messages: list.messages, Cursor: at, More: list.more}, nil
}

func (g *Gateway) historyStart(state *history.State, q protocol.HistoryQuery) (at protocol.Cursor, err error) {
	at = protocol.Cursor{Epoch: state.Epoch(), Seq: state.Floor, Trims: state.Trims}
	if q.Cursor != nil {
		if reason := judge(state, *q.Cursor); reason != "" {
			return at, goneError(reason)
		}
		at.Seq, at.Trims = q.Cursor.Seq, q.Cursor.Trims
		return at, nil
	}
	if state.Lineage.Delivery == message.Standard {
		return at.At(state.Head), nil
	}
	if q.Since > 0 {
		at.Seq, err = g.store.Since(history.Range{After: at.Seq, Through: state.Head}, q.Since)
	}
	if q.Last > 0 && err == nil {
		at.Seq, err = g.store.Last(history.Range{Patterns: q.Patterns, After: at.Seq, Through: state.Head}, q.Last)
	}
	return at, err
}

func goneError(reason protocol.Code) error {
	cause := map[protocol.Code]string{
		protocol.HistoryTrimmed: "retention has removed messages that follow the cursor",
		protocol.UnknownCursor:  "the cursor is malformed or comes from another history",
		protocol.NoHistory:      "this server keeps no history (delivery: standard)",
	}[reason]
	return protocol.Errorf(reason, "%s; read the snapshots, or ask again without a cursor", cause)
}
