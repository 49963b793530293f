package gateway

import (
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// A catchUp brings a subscription to a fixed head, whether it is new, has returned or
// fell behind: first the guaranteed messages that it wants, then the snapshots as of
// that head, then synced. It works in pages and holds nothing between them.
type catchUp struct {
	head     protocol.Cursor
	position uint64 // of the head

	from    uint64          // the replay is the messages past this seq
	at      protocol.Cursor // how far the replay has come
	as      protocol.Type
	sent    mentions
	private bool // its pages are of no use to other subscriptions

	full    bool            // send every snapshot
	since   uint64          // or only those that changed after this position
	visited subject.Subject // how far the snapshots have come
}

// beginCatchUp fixes the head and has s wait for what follows it, in one step under the
// gateway's lock. The catch-up that it returns has nothing to send yet.
func (s *Subscription) beginCatchUp() *catchUp {
	head, position := s.gateway.head(), s.gateway.tail.position
	s.standAtHead()
	s.catchUp = &catchUp{head: head, position: position, from: head.Seq, at: head, since: position, private: s.feed.users == 1}
	return s.catchUp
}

func (c *catchUp) replayAfter(seq, trims uint64, as protocol.Type) {
	c.from, c.at.Seq, c.at.Trims, c.as = seq, seq, trims, as
	c.private = c.private || trims != 0 || as != protocol.Recovered
}

// fallBehind starts over from the message that was evicted before s could send it.
func (s *Subscription) fallBehind(out *protocol.Buffer) {
	missed := s.next
	out.Notice(protocol.Notice{Op: "behind", ID: s.id})
	s.setBehind(true)
	c := s.beginCatchUp()
	c.since = missed.position - 1

	if s.conflation == nil && s.gateway.state.Lineage.Delivery == message.Guaranteed {
		c.replayAfter(missed.after, 0, protocol.Recovered)
	} else {
		// Without a replay, only a full list of snapshots can tell what was deleted.
		c.full = !s.noSnapshots && s.gateway.tail.lastDelete > c.since
	}
}

// resync gives up the replay, and says so.
func (s *Subscription) resync(reason protocol.Code, out *protocol.Buffer) {
	c := s.catchUp
	s.gateway.Counters.Resyncs.Add(1)
	c.from, c.at, c.full, c.private = c.head.Seq, c.head, !s.noSnapshots, true
	s.notify(out, protocol.Notice{Op: "resync", Reason: reason, Cursor: c.head})
}

// drainCatchUp sends the next page. The caller holds the gateway's read lock.
func (s *Subscription) drainCatchUp(out *protocol.Buffer) Status {
	c := s.catchUp
	if c.at.Seq < c.head.Seq {
		status := Ready
		if !s.gapIsCheap() || !s.replayKept(out) {
			s.keepPage(out, func() { status = s.replayTail(out) })
		}
		return status
	}
	if done := s.sendSnapshots(out); done {
		s.notify(out, protocol.Notice{Op: "synced", Cursor: c.head, Full: &c.full})
		s.catchUp = nil
		s.setBehind(false)
		if s.conflation != nil {
			s.conflation.endRound()
		}
	}
	return Ready
}

// sendSnapshots sends the next page of snapshots and reports whether it was the last.
// Where the version as of the head has left the tail, a newer one goes out in its
// place; the subscription is then behind already, and its next catch-up ends on the latest.
func (s *Subscription) sendSnapshots(out *protocol.Buffer) (done bool) {
	c := s.catchUp
	if !c.full && c.since == c.position {
		return true
	}
	c.visited, done = s.gateway.snapshots.Walk(s.Patterns(), c.visited, c.position, func(v *snapshot.Version) bool {
		wanted := c.full && !v.Deleted || !c.full && v.Position > c.since
		switch {
		case !wanted:
		case v.Expired():
			if !c.full || c.sent.has(v.Subject) {
				s.retract(&v.Encoded, out)
			}
		case !s.replayed(v):
			out.BareMessage(s.id, protocol.Snapshot, &v.Encoded)
			if s.conflation != nil {
				s.conflation.sent = true
			}
		}
		return out.Room() > 0
	})
	return done
}

// replayed reports whether this catch-up has just sent v as a message.
func (s *Subscription) replayed(v *snapshot.Version) bool {
	c := s.catchUp
	if v.Seq <= c.from || v.Seq > c.head.Seq {
		return false
	}
	mayHaveHoles := c.as == protocol.Historical || c.at.Trims != 0
	return !mayHaveHoles || !s.gateway.store.Gap(subject.Set{subject.Pattern(v.Subject)}, v.Seq-1, 0)
}
