package fanout

import (
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// An erased message keeps its place in the tail until newer ones push it out, and nobody is sent it. The deletions
// that tell readers of an erasure are standard ones, and the erasure takes the earlier ones out of history. So
// no replay says that such a subject is gone, and a reader that falls behind relies on the snapshots for that.

// noteErasures precedes the showing of a commit.
func (h *Hub) noteErasures(commit *state.Commit) {
	for _, asked := range commit.Erasures.Asked {
		position := h.tail.position
		for _, it := range h.items[:asked.Messages] {
			if !it.quiet {
				position++
			}
		}
		if h.condemned == nil {
			h.condemned = map[uint64]uint64{}
		}
		h.condemned[asked.Number] = position
	}
	if commit.State.Erasures.Asked == h.state.Erasures.Removed {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var feeds []*feed
	for i := range commit.Messages {
		if m := &commit.Messages[i]; m.Erases {
			feeds = h.feeds.index.Match(feeds[:0], m.Subject)
			for _, f := range feeds {
				f.erased = h.tail.position + uint64(len(h.items))
			}
		}
	}
}

// erase follows the showing of a commit.
func (h *Hub) erase(news *state.Erasures) {
	if len(news.Cleared) == 0 && !news.Removed {
		return
	}
	victims := h.victimsOf(news.Cleared)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.erasures.Add(1)
	for _, v := range victims {
		v.Erase()
	}
	for _, e := range news.Cleared {
		delete(h.condemned, e.Number)
		for _, p := range e.Patterns {
			h.feeds.index.AnyOverlapping(p, func(f *feed) bool {
				f.erased = max(f.erased, h.tail.position)
				return false
			})
		}
	}
}

// victimsOf returns what memory has of some erasures. It takes no lock, since it reads only what the deliverer writes.
func (h *Hub) victimsOf(erasures []history.Erasure) (victims []*snapshot.Version) {
	if len(erasures) == 0 {
		return nil
	}
	var positions subject.Index[uint64]
	for _, e := range erasures {
		for _, p := range e.Patterns {
			positions.Add(p, h.condemned[e.Number]) // zero if it is older than the hub, as the restored snapshots are
		}
	}
	var matched []uint64
	consider := func(v *snapshot.Version) {
		matched = positions.Match(matched[:0], v.Subject)
		for _, position := range matched {
			for _, v := range [...]*snapshot.Version{v, v.Replaced()} {
				if v != nil && v.Position <= position {
					victims = append(victims, v)
				}
			}
		}
	}
	for _, it := range h.tail.items {
		consider(&it.Version)
	}
	for it := range h.tail.spared.Owners() {
		consider(&it.Version)
	}
	for v := range h.snapshots.Deletions() {
		consider(v)
	}
	return victims
}

// passErased sends what a live reader must know of an erased item, which is only that a deletion was one.
func (s *Subscription) passErased(it *item, out *push.Buffer) {
	if it.Deleted {
		s.frames.emit(out, push.Update, new(deletionOf(it.Subject, it.Time)))
		s.conflation.noteSent()
	}
}

// coverErased turns to a full list of snapshots, if only that can tell the reader what an erasure has taken.
// A reader that gets no replay has had a resync for the same.
func (c *catchUp) coverErased(out *push.Buffer) {
	s := c.sub
	if c.full || s.place.feed.erased <= c.since || !s.replays() || s.frames.noSnapshots || !s.hub.snapshots.ForgotDeletionAfter(c.since) {
		return
	}
	c.full, c.visited = true, ""
	if c.continuesFull { // the reader must count mentions afresh
		s.sayBehind(out)
		c.replay.through = c.replay.from
	}
}
