package gateway

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
)

// History returns a page of guaranteed messages. It fails with the reason for a resync
// where a subscriber with the same cursor would get one.
func (r *Reader) History(ctx context.Context, caller *grant.Caller, q wire.HistoryQuery) (wire.HistoryPage, error) {
	if err := r.rights.MayRead(ctx, caller, q.Patterns); err != nil {
		return wire.HistoryPage{}, err
	}
	h := historyRead{query: q, store: r.store, payer: caller.Payer(), state: r.hub.State()}
	err := r.usage.Search(ctx, caller.Payer(), func(pause func() error) error {
		h.pause = pause
		if err := h.findEnd(); err != nil {
			return err
		}
		if err := h.start(); err != nil {
			return err
		}
		if q.Backward {
			return h.listBack()
		}
		if err := h.list(); err != nil || !q.Count {
			return err
		}
		return h.count(len(h.page.Messages), h.rest())
	})
	return h.page, err
}

// A historyRead makes one page. Each of its three parts is a search with a bound of its own.
type historyRead struct {
	query wire.HistoryQuery
	store *history.Store
	payer fair.Payer
	state history.State
	pause func() error
	end   uint64           // the last seq that the query covers
	page  wire.HistoryPage // its cursor is how far the read has come
}

func (h *historyRead) search() *search {
	return &search{store: h.store, payer: h.payer, where: h.query.Where, pause: h.pause}
}

func (h *historyRead) findEnd() (err error) {
	h.end = h.state.Head
	if h.query.Before > 0 {
		h.end = min(h.end, h.query.Before-1)
	}
	if h.query.Until > 0 && h.end > h.state.Floor {
		h.end, err = h.store.Since(history.Range{After: h.state.Floor, Through: h.end}, h.query.Until)
	}
	return err
}

// rest returns what lies between the cursor and the end.
func (h *historyRead) rest() history.Range {
	return history.Range{Patterns: h.query.Patterns, After: h.page.Cursor.Seq, Through: h.end}
}

// start puts the cursor where the page begins.
func (h *historyRead) start() (err error) {
	q, state, at := &h.query, &h.state, &h.page.Cursor
	*at = message.Cursor{Epoch: state.Epoch(), Seq: state.Floor, Trims: state.Trims}
	if q.Cursor != nil {
		if reason := fanout.Judge(state, *q.Cursor); reason != "" {
			return goneError(reason)
		}
		at.Seq, at.Trims = q.Cursor.Seq, q.Cursor.Trims
		return nil
	}
	if state.Lineage.Delivery == message.Standard {
		at.Seq = state.Head
		return nil
	}
	at.Seq = max(at.Seq, min(q.After, state.Head))
	if at.Seq >= h.end {
		return nil
	}
	if q.Since > 0 {
		at.Seq, err = h.store.Since(h.rest(), q.Since)
	}
	if q.Last > 0 && err == nil {
		at.Seq, h.page.LastCapped, err = h.search().last(h.rest(), q.Last)
	}
	return err
}

// list fills the page. It may end it early, and even empty, with more to come.
func (h *historyRead) list() error {
	q, at, search := &h.query, &h.page.Cursor, h.search()
	list := listing{limit: q.Limit, room: cmp.Or(q.MaxBytes, listingBytes)}
	harmless := at.Trims
	for at.Seq < h.end && !list.more && !search.spent() {
		kept := len(list.messages)
		reached, err := search.read(h.rest(), func(m *message.Message) bool {
			return list.add(new(push.Encode(m, message.Cursor{})))
		})
		if err != nil {
			return err
		}
		// Without a cursor, the listing starts wherever history does when it is read.
		if (q.Cursor != nil || kept > 0) && h.store.Gap(q.Patterns, at.Seq, harmless) {
			if kept == 0 {
				return goneError(fault.HistoryTrimmed)
			}
			list.messages = list.messages[:kept]
			break
		}
		at.Seq, harmless = reached, h.state.Trims
		if list.more {
			at.Seq-- // the read stopped on the message that did not fit
		}
	}
	h.page.Messages, h.page.More = list.messages, at.Seq < h.end
	if at.Seq >= h.state.Head {
		at.Trims = 0
	}
	return nil
}

// listBack fills the page from its end, so that a limit cuts off the oldest. It too may end it early, and even empty.
func (h *historyRead) listBack() (err error) {
	q, all, search := &h.query, h.rest(), h.search()
	list := listing{limit: q.Limit, room: cmp.Or(q.MaxBytes, listingBytes)}
	older := all
	for older.After < older.Through && !list.more && !search.spent() {
		// One message beyond the limit shows that there are more.
		older.Through, err = search.readBack(older, q.Limit+1-len(list.messages), func(m *message.Message) bool {
			return list.add(new(push.Encode(m, message.Cursor{})))
		})
		if err != nil {
			return err
		}
	}
	slices.Reverse(list.messages)
	switch {
	case list.more:
		h.page.NextBefore = list.messages[0].Seq
	case older.After < older.Through:
		h.page.NextBefore = older.Through + 1
	}
	h.page.Messages, h.page.More = list.messages, h.page.NextBefore > 0
	h.page.Cursor = message.Cursor{Epoch: h.state.Epoch(), Seq: h.end}
	if !q.Count {
		return nil
	}
	return h.count(0, all)
}

// count gives the page its total: the messages that are known, and those of a range.
func (h *historyRead) count(known int, r history.Range) error {
	n, capped, err := h.search().count(r)
	h.page.Total, h.page.TotalCapped = new(known+n), capped
	return err
}

func goneError(reason fault.Code) error {
	cause := map[fault.Code]string{
		fault.HistoryTrimmed: "retention has removed messages that follow the cursor",
		fault.UnknownCursor:  "the cursor is malformed or comes from another history",
		fault.NoHistory:      "this server keeps no history (delivery: standard)",
	}[reason]
	return fault.Errorf(reason, "%s; read the snapshots, or ask again without a cursor", cause)
}
