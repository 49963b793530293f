package fanout

import (
	"math"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Subscription is a position in the order of messages, not a queue: it holds no
// message, and its transport pulls frames from it as fast as the reader takes them.
// Drain and Fetch must be called by one goroutine at a time; the other methods by any.
type Subscription struct {
	hub         *Hub
	id          int64
	feed        *feed
	waker       push.Waker
	noSnapshots bool
	conflation  *conflation // nil for most

	// Guarded by the hub's lock. The drainer may write them under the read lock.
	next   *link // the first message owed; nil while it waits in its feed
	slot   int   // its index in feed.waiting
	idle   bool  // the last Drain said Idle, so the next message must wake it
	closed bool
	behind bool

	heartbeat atomic.Bool // a progress frame is due

	// Drainer only.
	catchUp *catchUp // nil while live
	ahead   *ahead   // what the last catch-up sent of the next one's snapshots; nil for most
	told    uint64   // seq of the last cursor sent
}

// Patterns returns what s selects.
func (s *Subscription) Patterns() subject.Set {
	return s.feed.patterns
}

// Allows returns an error unless the caller's grant covers s.
func (s *Subscription) Allows(caller *grant.Caller) error {
	return caller.MayRead(s.Patterns())
}

// Heartbeat makes s report its cursor, if that has moved without a message to say so.
func (s *Subscription) Heartbeat() {
	if s.conflation == nil {
		s.heartbeat.Store(true)
		s.waker.Wake()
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
	h.feeds.leave(s)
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
// the disk, and its work is bounded.
func (s *Subscription) Drain(out *push.Buffer) push.Status {
	s.hub.mu.RLock()
	defer s.hub.mu.RUnlock()
	switch {
	case s.closed:
		return push.Idle
	case s.catchUp != nil:
		return s.drainCatchUp(out)
	case s.conflation != nil:
		return s.drainRound(out)
	}

	if s.heartbeat.Load() {
		s.heartbeat.Store(false)
		s.reportProgress(out)
	}
	s.sendShared(out)
	return s.follow(out, math.MaxUint64)
}

// follow sends the updates owed through a position.
func (s *Subscription) follow(out *push.Buffer, through uint64) push.Status {
	const effort = 4096 // matters when conflation skips nearly all
	for steps := 0; s.next != nil; steps++ {
		l := s.next
		switch {
		case l.item == nil:
			s.fallBehind(out)
			return push.Ready
		case l.position > through:
			return push.Idle
		case out.Room() <= 0 || steps == effort:
			return push.Ready
		case l.item.Expired():
			if l.item.retained {
				s.retract(&l.item.Encoded, out)
			}
		case s.conflation == nil:
			s.emit(out, push.Update, &l.item.Encoded)
			s.told = max(s.told, l.item.Seq)
		case l.item.Superseded == 0 || l.item.Superseded > through:
			s.emit(out, push.Update, &l.item.Encoded)
			s.conflation.sent = true
		}
		s.pass(l)
	}
	s.idle = true
	return push.Idle
}

// pass moves s to just after l.
func (s *Subscription) pass(l *link) {
	s.next = l.next
	if s.next == nil {
		s.standAtHead()
	}
}

// reportProgress keeps the cursor of a quiet subscription above the floor.
func (s *Subscription) reportProgress(out *push.Buffer) {
	cursor := s.hub.head()
	if s.next != nil {
		cursor.Seq = s.next.after
	}
	if cursor.Seq > s.told {
		s.notify(out, push.Notice{Op: "progress", Cursor: cursor})
	}
}

// emit adds a message frame. No reader can resume from a snapshot or a conflated update, so these have no cursor.
func (s *Subscription) emit(out *push.Buffer, t push.Type, m *push.Encoded) {
	bare := t == push.Snapshot || s.conflation != nil && t == push.Update
	out.Message(push.Header{ID: s.id, Type: t}, m, !bare)
}

func (s *Subscription) notify(out *push.Buffer, n push.Notice) {
	n.ID = s.id
	if s.conflation != nil {
		n.Cursor = message.Cursor{}
	}
	s.told = n.Cursor.Seq
	out.Notice(n)
}
