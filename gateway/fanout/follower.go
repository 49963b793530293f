package fanout

import (
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Follower learns which snapshots change, for a part of the node that keeps something derived from them.
// Like a subscription, it is only a position. One goroutine at a time may use it.
type Follower struct {
	hub   *Hub
	place place
}

// Progress is how far a [Follower] has come.
type Progress int

// The results of [Follower.Changes].
const (
	CaughtUp Progress = iota // it is at the end of the latest commit, and the next change wakes it
	More
	Missed // some changes have left the tail; it has skipped to the end, and the snapshots must be read again
)

// Follow returns a follower that begins at the end of the latest commit.
func (h *Hub) Follow(patterns subject.Set, payer fair.Payer, waker push.Waker) (_ *Follower, err error) {
	f := &Follower{hub: h, place: place{waker: waker}}
	h.mu.Lock()
	defer h.mu.Unlock()
	if f.place.feed, err = h.feeds.join(patterns, payer); err != nil {
		return nil, err
	}
	f.place.feed.followers++
	f.place.standAtHead()
	return f, nil
}

// followed reports whether a follower may keep the item's message.
func (it *item) followed() bool {
	for i := range it.links {
		if f := it.links[i].feed; f != nil && f.followers > 0 {
			return true
		}
	}
	return false
}

// Changes appends the next few retained messages, deletions included. It does not tell of expiry.
func (f *Follower) Changes(changes []*push.Encoded) ([]*push.Encoded, Progress) {
	f.hub.mu.RLock()
	defer f.hub.mu.RUnlock()
	for range walkEffort {
		l := f.place.next
		switch {
		case l == nil:
			f.place.idle = true
			return changes, CaughtUp
		case l.item == nil:
			f.place.standAtHead()
			return changes, Missed
		case l.item.retained && (l.item.Deleted || !l.item.Erased()):
			changes = append(changes, &l.item.Encoded)
		}
		f.place.pass(l)
	}
	return changes, More
}

// Close ends f.
func (f *Follower) Close() {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	f.place.feed.followers--
	f.hub.feeds.leave(&f.place)
}
