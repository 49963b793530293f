package fanout

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
)

// Clients that lose their connections together come back together, with the same cursor.
// So the pages of a replay are kept for a moment, as frames, and the others copy them.
const (
	replayCacheBytes = 32 << 20
	replayCacheLife  = 5 * time.Second
	pageCost         = 256 // beside its frames
)

// A page is the frames for all that a feed selects from one seq to another.
type page struct {
	frameSpan
	reached uint64
	sent    mentions
}

type pageKey struct {
	feed     *feed
	after    message.Cursor
	id       int64
	encoder  push.Encoder
	erasures uint64 // the hub's
}

type replayCache struct {
	mu    sync.Mutex
	kept  map[pageKey]*page
	bytes int
}

func (rc *replayCache) get(key pageKey) *page {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	return rc.kept[key]
}

func (rc *replayCache) put(key pageKey, p page) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	if rc.bytes >= replayCacheBytes || rc.kept[key] != nil {
		return
	}
	if rc.kept == nil {
		rc.kept = make(map[pageKey]*page)
	}
	p.frames = bytes.Clone(p.frames)
	rc.kept[key], rc.bytes = &p, rc.bytes+pageCost+len(p.frames)
}

func (rc *replayCache) forget() {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.kept, rc.bytes = nil, 0
}

// forgetReplays is the step of a task.
func (h *Hub) forgetReplays(context.Context, int64) (more bool, _ error) {
	h.replays.forget()
	h.history.ForgetPlans()
	return false, nil
}

func (r *replay) nextPage(out *push.Buffer) pageKey {
	return pageKey{feed: r.feed, after: r.at, id: r.frames.id, encoder: out.Encoder, erasures: r.hub.erasures.Load()}
}

// fromCache sends the next page, and reports true, if another subscription has left it.
func (r *replay) fromCache(out *push.Buffer) bool {
	if r.private {
		return false
	}
	p := r.hub.replays.get(r.nextPage(out))
	if p == nil || p.reached > r.head.Seq || r.hasGap() || !p.addTo(out) {
		return false
	}
	r.at.Seq = p.reached
	r.sent.merge(p.sent)
	return true
}

// keepPage calls send, and keeps what that adds to out for other subscriptions.
func (r *replay) keepPage(out *push.Buffer, send func()) {
	key, from := r.nextPage(out), endOf(out)
	send()
	if !r.private && r.at.Seq > key.after.Seq {
		r.hub.replays.put(key, page{frameSpan: from.through(out), reached: r.at.Seq, sent: r.sent})
	}
}
