package fanout

import (
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// A catchUp brings a subscription to a fixed head, whether it is new, has returned or
// fell behind: first the guaranteed messages that it wants, then the snapshots as of
// that head, then synced. It works in pages and holds nothing between them.
type catchUp struct {
	head     message.Cursor
	position uint64 // of the head

	from, through uint64         // the replay is the messages between these seqs
	at            message.Cursor // how far the replay has come
	as            push.Type
	sent          mentions
	mayHaveHoles  bool     // it takes history as it finds it
	sentSeqs      []uint64 // only if it may have holes
	private       bool     // its pages are of no use to other subscriptions

	full    bool            // send every snapshot
	since   uint64          // or only those that changed after this position
	except  *ahead          // and that the catch-up before has not sent
	visited subject.Subject // how far the snapshots have come

	// For a reader that falls behind meanwhile.
	resyncFollows bool // retention has taken a message that it missed
	incomplete    bool // a snapshot waits for the next catch-up, and so must synced
	continuesFull bool // this completes a full catch-up, whose synced is still owed
}

// beginCatchUp fixes the head and has s wait for what follows it, in one step under the
// hub's lock. The catch-up that it returns has nothing to send yet.
func (s *Subscription) beginCatchUp() *catchUp {
	s.standAtHead()
	s.catchUp = emptyCatchUp(s.hub.head(), s.hub.tail.position)
	s.catchUp.private = s.feed.users == 1
	return s.catchUp
}

func emptyCatchUp(head message.Cursor, position uint64) *catchUp {
	return &catchUp{head: head, position: position, from: head.Seq, through: head.Seq, at: head, since: position}
}

func (c *catchUp) replayAfter(seq, trims uint64, as push.Type) {
	c.from, c.at.Seq, c.at.Trims, c.as = seq, seq, trims, as
	c.mayHaveHoles = trims != 0 || as != push.Recovered
	c.private = c.private || c.mayHaveHoles
}

// replays reports whether s gets the guaranteed messages that it misses.
func (s *Subscription) replays() bool {
	return s.conflation == nil && s.hub.state.Lineage.Delivery == message.Guaranteed
}

// missedMessage reports whether a message was evicted before s could send it.
func (s *Subscription) missedMessage() bool {
	return s.next != nil && s.next.item == nil
}

// fallBehind tells the reader that it has missed a message, and starts over from that one.
func (s *Subscription) fallBehind(out *push.Buffer) {
	s.sayBehind(out)
	s.startOver(out)
}

func (s *Subscription) sayBehind(out *push.Buffer) {
	out.Notice(push.Notice{Op: "behind", ID: s.id})
	s.setBehind(true)
}

// startOver begins a catch-up from the message that s has missed.
func (s *Subscription) startOver(out *push.Buffer) {
	missed := s.next
	c := s.beginCatchUp()
	c.since = missed.position - 1
	c.except, s.ahead = s.ahead, nil

	if s.replays() {
		c.replayAfter(missed.after, 0, push.Recovered)
	} else if !s.noSnapshots && s.hub.snapshots.ForgotDeletionAfter(c.since) {
		s.resync(fault.NoHistory, out) // only a full list of snapshots can tell what is gone
	}
}

// resync gives up the replay, and says so. The reader counts mentions afresh from here,
// so a full list must have even the snapshots that the replay has sent.
func (s *Subscription) resync(reason fault.Code, out *push.Buffer) {
	c := s.catchUp
	s.hub.counters.Resyncs.Add(1)
	c.through, c.at, c.private = c.at.Seq, c.head, true
	if !s.noSnapshots {
		c.through, c.full = c.from, true
	}
	s.notify(out, push.Notice{Op: "resync", Reason: reason, Cursor: c.head})
}

// drainCatchUp sends the next page. The caller holds the hub's read lock.
func (s *Subscription) drainCatchUp(out *push.Buffer) push.Status {
	c, status := s.catchUp, push.Ready
	switch {
	case c.at.Seq < c.head.Seq:
		if !s.gapIsCheap() || !s.replayKept(out) {
			s.keepPage(out, func() { status = s.replayTail(out) })
		}
	case !c.full && c.since == c.position:
		s.endCatchUp(out)
	case s.replayFollows():
		status = push.NeedsDisk
	default:
		s.drainSnapshots(out)
	}
	return status
}

// drainSnapshots sends the next page of snapshots, and ends the catch-up after the last.
func (s *Subscription) drainSnapshots(out *push.Buffer) {
	c, snapshots := s.catchUp, &s.hub.snapshots
	limit := s.aheadLimit()
	var sentAhead, done bool
	c.visited, done = snapshots.Walk(s.Patterns(), c.visited, c.position, func(v *snapshot.Version) bool {
		switch {
		case v.Position <= c.position:
			if s.owes(v) {
				s.sendSnapshot(v, out)
			}
		case limit.covers(v):
			s.sendSnapshot(v, out)
			sentAhead = true
		default:
			c.incomplete = true
		}
		return out.Room() > 0
	})
	if sentAhead {
		limit.through = c.visited
		s.noteAhead(limit)
	}
	if !done {
		return
	}
	// The walk has passed over such a subject. A full list thereby says that it is gone, which
	// must not come before its last messages.
	if s.missedMessage() && snapshots.ForgotDeletionAfter(c.position) && (!c.full || s.replayFollows()) {
		c.incomplete = true
	}
	s.endCatchUp(out)
}

// owes reports whether the reader needs v, which is its subject's version as of the head.
func (s *Subscription) owes(v *snapshot.Version) bool {
	c := s.catchUp
	switch {
	case !c.full && (v.Position <= c.since || c.except.has(v)):
		return false
	case v.Expired() || v.Deleted && v.Seq == 0: // no replay tells of these
		return !c.full || c.sent.has(v.Subject)
	case v.Deleted && c.full:
		return false
	default:
		return !s.replayed(v)
	}
}

func (s *Subscription) sendSnapshot(v *snapshot.Version, out *push.Buffer) {
	if v.Expired() {
		s.retract(&v.Encoded, out)
		return
	}
	s.emit(out, push.Snapshot, &v.Encoded)
	if s.conflation != nil {
		s.conflation.sent = true
	}
}

// endCatchUp says synced if the reader is current, and otherwise goes on to a later head.
// A behind makes the reader count mentions afresh, so in a full list it waits until after synced.
func (s *Subscription) endCatchUp(out *push.Buffer) {
	c := s.catchUp
	full := c.full || c.continuesFull
	switch {
	case c.incomplete && full:
		s.setBehind(true)
		s.startOver(out)
		s.catchUp.continuesFull = true
		return
	case c.incomplete:
		s.fallBehind(out)
		return
	}

	s.notify(out, push.Notice{Op: "synced", Cursor: c.head, Full: &full})
	if c.continuesFull && !s.missedMessage() {
		s.sayBehind(out)
		s.catchUp = emptyCatchUp(c.head, c.position)
		return
	}
	s.catchUp = nil
	s.setBehind(false)
	if s.conflation != nil {
		s.conflation.endRound()
	}
}
