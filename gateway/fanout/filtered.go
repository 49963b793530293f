package fanout

import (
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/record"
)

// A Filtered is a [Subscription] that sends only deletions and the messages that pass a filter.
//
// A filter costs what its subscriber chooses, so it must not run under the hub's lock or on a shared writer.
// All the work is therefore a Fetch: it drains the subscription into a draft, and then copies the frames that pass.
type Filtered struct {
	inner *Subscription
	where *query.Filter
	waker push.Waker

	owed      atomic.Bool // inner is not idle
	heartbeat atomic.Bool // a progress frame is due

	untold message.Cursor // of the last message left out, unless a cursor has been sent since; drainer only
}

// SubscribeWhere is [Hub.Subscribe] with the filter in want. For [push.Subscribe.Last] it calls last, which must count only what passes.
func (h *Hub) SubscribeWhere(id int64, want push.Subscribe, last LastFunc, waker push.Waker, out *push.Buffer) (_ *Filtered, err error) {
	f := &Filtered{where: want.Where, waker: waker}
	f.owed.Store(true)
	want.Delta = false // the base of a patch may have been left out

	draft := newDraft(out)
	defer drafts.Put(draft)
	if f.inner, err = h.subscribe(id, want, last, f, draft); err != nil {
		return nil, err
	}
	f.sift(draft, out)
	return f, nil
}

// Wake is for the subscription within.
func (f *Filtered) Wake() {
	f.owed.Store(true)
	f.waker.Wake()
}

// Drain adds nothing, and only says whether a Fetch is needed.
func (f *Filtered) Drain(*push.Buffer) push.Status {
	if f.owed.Load() {
		return push.NeedsFetch
	}
	return push.Idle
}

// Fetch adds to out what passes of the next page. That may be nothing.
func (f *Filtered) Fetch(out *push.Buffer) error {
	draft := newDraft(out)
	defer drafts.Put(draft)

	f.owed.Store(false) // first, so that no Wake is lost
	status := f.inner.Drain(draft)
	if status != push.Idle {
		f.owed.Store(true)
	}
	if status == push.NeedsFetch {
		if err := f.inner.Fetch(draft); err != nil {
			return err
		}
	}
	f.sift(draft, out)
	if f.heartbeat.Swap(false) {
		f.reportProgress(out)
	}
	return nil
}

func (f *Filtered) sift(draft, out *push.Buffer) {
	judge := f.inner.hub.verdicts.judge(f.where)
	var untold []byte
	for r := (record.Reader{Rest: draft.Bytes}); r.More(); {
		d := readDrafted(&r)
		if d.kind == dataKind && !judge.passes(d.data) {
			if len(d.cursor) > 0 {
				untold = d.cursor
			}
			continue
		}
		if len(d.cursor) > 0 {
			untold, f.untold = nil, message.Cursor{}
		}
		if d.kind != noticeKind {
			out.Messages++
		}
		out.Bytes = append(out.Bytes, d.frame...)
	}
	if untold != nil {
		f.untold = message.ParseCursor(string(untold))
	}
}

// reportProgress tells of the messages that were left out. The subscription within takes it that they have moved the cursor.
func (f *Filtered) reportProgress(out *push.Buffer) {
	if f.untold != (message.Cursor{}) && !f.inner.isClosed() {
		out.Notice(push.Notice{Op: "progress", ID: f.inner.frames.id, Cursor: f.untold})
		f.untold = message.Cursor{}
	}
}

// Heartbeat is [Subscription.Heartbeat].
func (f *Filtered) Heartbeat() {
	f.heartbeat.Store(true)
	f.inner.Heartbeat()
}

// Allows is [Subscription.Allows].
func (f *Filtered) Allows(caller *grant.Caller) error {
	return f.inner.Allows(caller)
}

// Close is [Subscription.Close].
func (f *Filtered) Close() {
	f.inner.Close()
}

func (s *Subscription) isClosed() bool {
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	return s.closed
}
