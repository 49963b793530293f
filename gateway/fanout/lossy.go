package fanout

import (
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// SubscribeLossy starts a subscription that sends updates only, each at most once and in order. It has no
// catch-up, so it never needs a Fetch: if it falls behind, it skips all that it is owed. It is [push.Ready].
func (h *Hub) SubscribeLossy(patterns subject.Set, payer fair.Payer, waker push.Waker) (_ *Subscription, err error) {
	s := &Subscription{hub: h, place: place{waker: waker}, frames: framer{noSnapshots: true, lossy: true}}
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.place.feed, err = h.feeds.join(patterns, payer); err != nil {
		return nil, err
	}
	s.place.standAtHead()
	h.counters.Subscriptions.Add(1)
	return s, nil
}

// Begin returns the position of the latest message. If afresh, a lossy subscription drops what it is
// owed through there. Begin must not run during a Drain, and the subscription is then [push.Ready].
func (s *Subscription) Begin(afresh bool) (position uint64) {
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	if afresh && !s.closed && s.place.next != nil {
		s.place.standAtHead()
	}
	return s.hub.tail.position
}

// StopAt keeps a lossy subscription from going past the first guaranteed message with the given seq or a higher one,
// so that what comes another way can keep its place. Zero lifts that. Only the drainer may call it.
func (s *Subscription) StopAt(seq uint64) {
	s.stop = seq
}

// Stopped returns a seq no higher than that of the message at which s has stopped, or zero if it has not. No later message wakes one that has.
func (s *Subscription) Stopped() (seq uint64) {
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	switch l := s.place.next; {
	case s.closed || l == nil:
		return 0
	case l.item == nil: // it has left the tail since
		return s.stop
	case reaches(l.item.Seq, s.stop):
		return l.item.Seq
	default:
		return 0
	}
}

func reaches(seq, stop uint64) bool {
	return stop != 0 && seq >= stop
}
