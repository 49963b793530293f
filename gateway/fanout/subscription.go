package fanout

import (
	"math"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Subscription is a position in the order of messages, not a queue: it holds no
// message, and its transport pulls frames from it as fast as the reader takes them.
// Drain and Fetch must be called by one goroutine at a time; the other methods by any.
type Subscription struct {
	hub        *Hub
	payer      fair.Payer
	place      place
	frames     framer
	conflation *conflation // nil for most

	// Guarded by the hub's lock. The drainer may write them under the read lock.
	closed bool
	behind bool

	heartbeat atomic.Bool // a progress frame is due

	// Drainer only.
	catchUp *catchUp // nil while live
	stop    uint64   // see [Subscription.StopAt]
	ahead   *ahead   // what the last catch-up sent of the next one's snapshots; nil for most
}

// Patterns returns what s selects.
func (s *Subscription) Patterns() subject.Set {
	return s.place.feed.patterns
}

// Allows returns an error unless the caller's grant covers s.
func (s *Subscription) Allows(caller *grant.Caller) error {
	return caller.MayRead(s.Patterns())
}

// Heartbeat makes s report its cursor, if that has moved without a message to say so.
func (s *Subscription) Heartbeat() {
	if s.conflation == nil {
		s.heartbeat.Store(true)
		s.place.waker.Wake()
	}
}

// Close ends s. A Drain or Fetch that starts afterwards adds nothing.
func (s *Subscription) Close() {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	h.feeds.leave(&s.place)
	h.counters.Subscriptions.Add(-1)
	s.setBehind(false)
	if s.conflation != nil {
		s.conflation.timer.Stop()
	}
}

// setBehind keeps the count of those that are. The caller holds the hub's lock.
func (s *Subscription) setBehind(behind bool) {
	switch counters := s.hub.counters; {
	case behind == s.behind:
	case behind:
		counters.FellBehind.Add(1)
		counters.Behind.Add(1)
	default:
		counters.Behind.Add(-1)
	}
	s.behind = behind
}

// Drain adds the frames that s is owed to out, until out is full. It never waits for
// the disk, and does little work beyond making frames.
func (s *Subscription) Drain(out *push.Buffer) push.Status {
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	switch {
	case s.closed:
		return push.Idle
	case s.catchUp != nil:
		return s.catchUp.drain(out)
	case s.conflation != nil:
		return s.drainRound(out)
	}

	if s.heartbeat.Load() {
		s.heartbeat.Store(false)
		s.reportProgress(out)
	}
	sendShared(&s.place, &s.frames, s.stop, s.hub.erasures.Load(), out)
	return s.follow(out, math.MaxUint64)
}

// Fetch adds one page of a catch-up to out, which may take long or wait for the store. Call it when
// [Subscription.Drain] says [push.NeedsFetch]; the subscription is then [push.Ready].
func (s *Subscription) Fetch(out *push.Buffer) error {
	return s.catchUp.fetch(out)
}

// followEffort bounds the links of one Drain. It matters when conflation or the encoder skips nearly all, or patches leave little of them.
const followEffort = 4096

// follow sends the updates owed through a position.
func (s *Subscription) follow(out *push.Buffer, through uint64) push.Status {
	for steps := 0; s.place.next != nil; steps++ {
		l := s.place.next
		switch {
		case l.item == nil:
			s.fallBehind(out)
			return push.Ready
		case l.position > through, reaches(l.item.Seq, s.stop):
			return push.Idle
		case out.Room() <= 0 || steps >= followEffort:
			return push.Ready
		case l.item.Erased():
			s.passErased(l.item, out)
		case l.item.Expired():
			if l.item.retained {
				s.frames.retract(l.item.Subject, l.item.ExpiresAt, out)
				s.conflation.noteSent()
			}
		case s.conflation == nil:
			steps += s.update(l.item, l.position-1, out)
			s.frames.told = max(s.frames.told, l.item.Seq)
		case l.item.Superseded == 0 || l.item.Superseded > through:
			steps += s.update(l.item, s.conflation.from, out)
			s.conflation.noteSent()
		}
		s.place.pass(l)
	}
	s.place.idle = true
	return push.Idle
}

// update sends an item to a reader who has had all through a position. It returns the steps that patching counts for.
func (s *Subscription) update(it *item, position uint64, out *push.Buffer) (steps int) {
	const stepBytes = 64
	m := &it.Encoded
	switch each := s.conflation == nil; {
	case each && it.piece != nil:
		if it.Replaced() == nil || !it.Replaced().Expired() { // or the reader has dropped the text
			m = it.piece
		}
	case !s.frames.patched:
	case each && it.Replaced() != nil && it.Replaced().Grown(): // no one message has given the reader that base
	default:
		m, steps = s.hub.patches.shortest(&it.Version, position), it.Size()/stepBytes
	}
	s.frames.emit(out, push.Update, m)
	return steps
}

// reportProgress keeps the cursor of a quiet subscription above the floor.
func (s *Subscription) reportProgress(out *push.Buffer) {
	cursor := s.hub.head()
	if s.place.next != nil {
		cursor.Seq = s.place.next.after
	}
	if cursor.Seq > s.frames.told {
		s.frames.notify(out, push.Notice{Op: "progress", Cursor: cursor})
	}
}

// beginCatchUp fixes the head and has s wait for what follows it, in one step under the
// hub's lock. The catch-up that it returns has nothing to send yet.
func (s *Subscription) beginCatchUp() *catchUp {
	s.place.standAtHead()
	s.catchUp = emptyCatchUp(s, s.hub.head(), s.hub.tail.position)
	s.catchUp.replay.private = s.place.feed.users == 1
	return s.catchUp
}

// replays reports whether s gets the guaranteed messages that it misses.
func (s *Subscription) replays() bool {
	return s.conflation == nil && s.hub.state.Lineage.Delivery == message.Guaranteed
}

// fallBehind tells the reader that it has missed a message, and starts over from that one.
func (s *Subscription) fallBehind(out *push.Buffer) {
	if s.frames.lossy {
		s.hub.counters.FellBehind.Add(1)
		s.place.standAtHead()
		return
	}
	s.sayBehind(out)
	s.startOver(out)
}

func (s *Subscription) sayBehind(out *push.Buffer) {
	out.Notice(push.Notice{Op: "behind", ID: s.frames.id})
	s.setBehind(true)
}

// startOver begins a catch-up from the message that s has missed.
func (s *Subscription) startOver(out *push.Buffer) {
	missed := s.place.next
	c := s.beginCatchUp()
	c.since = missed.position - 1
	c.except, s.ahead = s.ahead, nil

	if s.replays() {
		c.replay.startAfter(missed.after, 0, push.Recovered)
	} else if !s.frames.noSnapshots && s.hub.snapshots.ForgotDeletionAfter(c.since) {
		c.resync(fault.NoHistory, out) // only a full list of snapshots can tell what is gone
	}
}
