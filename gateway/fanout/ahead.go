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
func (s *Subscription) aheadLimit() aheadLimit {
	l := aheadLimit{after: s.catchUp.visited, position: s.hub.tail.evicted, lastSeq: math.MaxUint64}
	if s.replayFollows() {
		l.lastSeq = s.next.after
	}
	return l
}

func (s *Subscription) noteAhead(l aheadLimit) {
	if s.ahead == nil {
		s.ahead = new(ahead)
	}
	s.ahead.pages = append(s.ahead.pages, l)
}

// replayFollows reports whether s is behind already, and its next catch-up will replay what it missed.
func (s *Subscription) replayFollows() bool {
	return s.missedMessage() && s.replays() && !s.catchUp.resyncFollows
}

// fetchSnapshots sends a page of snapshots to a reader that is behind already. It first asks
// whether retention has spoilt the next replay, which can take too long for the hub's lock.
func (s *Subscription) fetchSnapshots(out *push.Buffer) {
	s.catchUp.resyncFollows = s.hub.history.Gap(s.Patterns(), s.next.after, 0)
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	if !s.closed {
		s.drainSnapshots(out)
	}
}
