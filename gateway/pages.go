package gateway

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/protocol"
)

// Clients that lose their connections together come back together, with the same cursor.
// So the pages of a replay are kept for a moment, as frames, and the others copy them.
const (
	pagesBytes = 32 << 20
	pagesLife  = 5 * time.Second
	pageCost   = 256 // beside its frames
)

// A page is the frames for all that a feed selects from one seq to another.
type page struct {
	stretch
	reached uint64
	sent    mentions
}

type pageKey struct {
	feed    *feed
	after   protocol.Cursor
	id      int64
	framing protocol.Framing
}

type pages struct {
	mu    sync.Mutex
	kept  map[pageKey]*page
	bytes int
}

func (ps *pages) get(key pageKey) *page {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.kept[key]
}

func (ps *pages) put(key pageKey, p page) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.bytes >= pagesBytes || ps.kept[key] != nil {
		return
	}
	if ps.kept == nil {
		ps.kept = make(map[pageKey]*page)
	}
	p.frames = bytes.Clone(p.frames)
	ps.kept[key], ps.bytes = &p, ps.bytes+pageCost+len(p.frames)
}

// forget is a chore.
func (ps *pages) forget(context.Context, int64) (more bool, _ error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.kept, ps.bytes = nil, 0
	return false, nil
}

func (s *Subscription) nextPage(out *protocol.Buffer) pageKey {
	return pageKey{feed: s.feed, after: s.catchUp.at, id: s.id, framing: out.Framing}
}

// replayKept sends the next page, and reports true, if another subscription has left it.
func (s *Subscription) replayKept(out *protocol.Buffer) bool {
	c := s.catchUp
	if c.private {
		return false
	}
	p := s.gateway.pages.get(s.nextPage(out))
	if p == nil || p.reached > c.head.Seq || s.gateway.store.Gap(s.Patterns(), c.at.Seq, 0) || !p.addTo(out) {
		return false
	}
	c.at.Seq = p.reached
	c.sent.merge(p.sent)
	return true
}

// keepPage calls replay, and keeps what that adds to out for other subscriptions.
func (s *Subscription) keepPage(out *protocol.Buffer, replay func()) {
	key, c, from := s.nextPage(out), s.catchUp, endOf(out)
	if replay(); !c.private && c.at.Seq > key.after.Seq {
		s.gateway.pages.put(key, page{stretch: from.through(out), reached: c.at.Seq, sent: c.sent})
	}
}
