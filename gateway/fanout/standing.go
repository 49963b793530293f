package fanout

import (
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/push"
)

// countedLag bounds the links that are counted under the hub's lock.
const countedLag = 1000

// Describe implements [push.Describer]. It works the lag out when asked, so that a delivery need not keep a count.
func (s *Subscription) Describe(into *push.Standing) {
	s.hub.mu.Lock() // the drainer moves under the read lock
	defer s.hub.mu.Unlock()
	into.Kind, into.Subjects, into.State = "subscription", s.Patterns(), push.Live
	if s.conflation != nil {
		into.ConflateMS = s.conflation.period.Milliseconds()
	}
	if s.closed {
		return
	}

	var unreplayed uint64
	if c := s.catchUp; c != nil {
		into.State, unreplayed = push.CatchingUp, c.replay.head.Seq-min(c.replay.head.Seq, max(c.replay.from, c.replayed))
	}
	if s.behind || s.place.missedMessage() {
		into.State = push.Behind
	}
	next := s.place.next
	into.Lag, into.LagBound = next.count()
	switch {
	case next == nil && unreplayed == 0:
	case next == nil || unreplayed > 0 && into.LagBound == "":
		into.Lag, into.LagBound = into.Lag+unreplayed, push.AtMost
	case unreplayed > 0 || next.item == nil:
		into.Lag, into.LagBound = s.hub.tail.position+1-next.position+unreplayed, push.AtMost
	default:
		into.LagMS = max(clock.Millis()-next.item.Time, 0)
	}
}

// count returns how long the chain is that begins at l.
func (l *link) count() (n uint64, _ push.LagBound) {
	for ; l != nil; l = l.next {
		if n == countedLag {
			return n, push.AtLeast
		}
		n++
		if l.item == nil { // the rest has been cut off
			return n, push.AtLeast
		}
	}
	return n, ""
}

// Describe implements [push.Describer]. The lag includes the messages that the filter will leave out.
func (f *Filtered) Describe(into *push.Standing) {
	f.inner.Describe(into)
	into.Where = true
}
