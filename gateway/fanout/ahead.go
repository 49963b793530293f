package fanout

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// A reader that falls behind during a catch-up finds some snapshots newer than its head, since
// the older versions have left the tail. If a guaranteed message on the subject has yet to be
// replayed, such a snapshot must wait for the next catch-up. Otherwise it is sent ahead, or a
// reader that is always behind would never get it, and the next catch-up leaves it out.

// ahead says which snapshots a catch-up has sent ahead, with one limit for each page that did.
type ahead struct {
	pages []aheadLimit // in the order of their subjects
}

// An aheadLimit covers the versions of one page that may be sent ahead.
type aheadLimit struct {
	after, through subject.Subject
	position       uint64
	lastSeq        uint64
}

func (l aheadLimit) covers(v *snapshot.Version) bool {
	return v.Subject > l.after && v.Position <= l.position && v.LastSeq <= l.lastSeq
}

// has reports whether v was sent ahead. A nil ahead has nothing.
func (a *ahead) has(v *snapshot.Version) bool {
	if a == nil {
		return false
	}
	i, _ := slices.BinarySearchFunc(a.pages, v.Subject, func(l aheadLimit, name subject.Subject) int { return cmp.Compare(l.through, name) })
	return i < len(a.pages) && a.pages[i].covers(v)
}

// aheadLimit returns the limit for the next page, which has yet to learn where it ends.
func (c *catchUp) aheadLimit() aheadLimit {
	l := aheadLimit{after: c.visited, position: c.sub.hub.tail.evicted, lastSeq: math.MaxUint64}
	if c.replayFollows() {
		l.lastSeq = c.sub.place.next.after
	}
	return l
}

func (c *catchUp) noteAhead(l aheadLimit) {
	if c.sub.ahead == nil {
		c.sub.ahead = new(ahead)
	}
	c.sub.ahead.pages = append(c.sub.ahead.pages, l)
}

// replayFollows reports whether the reader is behind already, and its next catch-up will replay what it missed.
func (c *catchUp) replayFollows() bool {
	return c.sub.place.missedMessage() && c.sub.replays() && !c.resyncFollows
}

// fetchSnapshots sends a page of snapshots. For a reader that is behind already, it first asks
// whether retention has spoilt the next replay, which can take too long for the hub's lock.
func (c *catchUp) fetchSnapshots(out *push.Buffer) {
	s := c.sub
	if c.askGap {
		c.resyncFollows = s.hub.history.Gap(s.Patterns(), s.place.next.after, 0)
	}
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	if s.closed {
		return
	}
	s.place.giveUpSpared(&s.hub.tail)
	if c.askGap || !c.replayFollows() { // or it has fallen behind just now, and the next fetch asks
		c.drainSnapshots(out, walkEffort)
	}
}
