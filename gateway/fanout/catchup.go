package fanout

import (
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// How many subjects a step of a catch-up may compare with a pattern. A Drain runs on a writer that all
// callers share, so a search that finds little is left to Fetch, which its payer waits a turn for.
const (
	drainEffort = 256
	walkEffort  = 2048 // some tens of microseconds under the hub's lock
	tailEffort  = 16 << 10
)

// A catchUp brings a subscription to a fixed head, whether it is new, has returned or
// fell behind: first the guaranteed messages that it wants, then the snapshots as of
// that head, then synced. It works in pages and holds nothing between them.
type catchUp struct {
	sub      *Subscription
	replay   replay
	position uint64 // of the head
	replayed uint64 // the seq that the replay had reached at the last drain; unlike its own, guarded by the hub's lock

	full    bool            // send every snapshot
	since   uint64          // or only those that changed after this position
	except  *ahead          // and that the catch-up before has not sent
	visited subject.Subject // how far the snapshots have come
	sparse  bool            // finding them is more work than sending them
	compare *comparison     // chooses them instead, for a reader that has most

	// For a reader that falls behind meanwhile.
	askGap        bool // the next fetch must learn resyncFollows
	resyncFollows bool // retention has taken a message that it missed
	incomplete    bool // a snapshot waits for the next catch-up, and so must synced
	continuesFull bool // this completes a full catch-up, whose synced is still owed
}

func emptyCatchUp(s *Subscription, head message.Cursor, position uint64) *catchUp {
	r := replay{hub: s.hub, feed: s.place.feed, payer: s.payer, frames: &s.frames, head: head, from: head.Seq, through: head.Seq, at: head}
	return &catchUp{sub: s, replay: r, position: position, since: position, sparse: len(s.Patterns()) > drainEffort/4}
}

// resync gives up the replay, and says so. The reader counts mentions afresh from here,
// so a full list must have even the snapshots that the replay has sent.
func (c *catchUp) resync(reason fault.Code, out *push.Buffer) {
	s, r := c.sub, &c.replay
	s.hub.counters.Resyncs.Add(1)
	r.through, r.at, r.private = r.at.Seq, r.head, true
	if !s.frames.noSnapshots {
		r.through, c.full = r.from, true
	}
	s.frames.notify(out, push.Notice{Op: "resync", Reason: reason, Cursor: r.head})
}

// drain sends the next page. The caller holds the hub's read lock.
func (c *catchUp) drain(out *push.Buffer) push.Status {
	c.sub.place.giveUpSpared(&c.sub.hub.tail)
	c.replayed = c.replay.at.Seq
	switch {
	case !c.replay.done():
		status, trimmed := c.replay.drain(out)
		if trimmed {
			c.resync(fault.HistoryTrimmed, out)
		}
		return status
	case !c.full && c.since == c.position && c.compare == nil:
		c.end(out)
	case c.sparse || c.replayFollows():
		c.askGap = c.replayFollows()
		return push.NeedsFetch
	default:
		before := out.Messages
		c.drainSnapshots(out, drainEffort)
		c.sparse = out.Room() > 0 && out.Messages-before < drainEffort/16
	}
	return push.Ready
}

// fetch sends the page that drain could not. The caller holds no lock.
func (c *catchUp) fetch(out *push.Buffer) error {
	if c.replay.done() {
		c.fetchSnapshots(out)
		return nil
	}
	trimmed, err := c.replay.fetch(out)
	if trimmed {
		c.resync(fault.HistoryTrimmed, out)
	}
	return err
}

// drainSnapshots sends the next page of snapshots, and ends the catch-up after the last.
func (c *catchUp) drainSnapshots(out *push.Buffer, effort int) {
	s, snapshots := c.sub, &c.sub.hub.snapshots
	c.coverErased(out)
	limit := c.aheadLimit()
	var sentAhead, done bool
	c.visited, done = snapshots.Walk(s.Patterns(), c.visited, c.position, effort, func(v *snapshot.Version) bool {
		lacking := c.compare != nil && c.compare.add(v)
		switch {
		case v.Position <= c.position:
			if lacking || c.owes(v) {
				c.sendSnapshot(v, out)
			}
		case limit.covers(v):
			c.sendSnapshot(v, out)
			sentAhead = true
		default:
			c.incomplete = true
		}
		return !c.compare.endsPage() && out.Room() > 0
	})
	if sentAhead {
		limit.through = c.visited
		c.noteAhead(limit)
	}
	if !done {
		return
	}
	// The walk has passed over such a subject. A full list thereby says that it is gone, which
	// must not come before its last messages.
	if s.place.missedMessage() && snapshots.ForgotDeletionAfter(c.position) && (!c.full || c.replayFollows()) {
		c.incomplete = true
	}
	c.end(out)
}

// owes reports whether the reader needs v, which is its subject's version as of the head.
func (c *catchUp) owes(v *snapshot.Version) bool {
	switch {
	case !c.full && (v.Position <= c.since || c.except.has(v)):
		return false
	case v.Expired() || v.Erased() || v.Deleted && v.Seq == 0: // no replay tells of these
		return !c.full || c.replay.sent.has(v.Subject)
	case v.Deleted && c.full:
		return false
	default:
		return !c.replay.hasSent(v)
	}
}

func (c *catchUp) sendSnapshot(v *snapshot.Version, out *push.Buffer) {
	switch {
	case v.Erased():
		c.sub.frames.retract(v.Subject, v.Time, out)
	case v.Expired():
		c.sub.frames.retract(v.Subject, v.ExpiresAt, out)
	default:
		c.sub.frames.emit(out, push.Snapshot, &v.Encoded)
		c.sub.conflation.noteSent()
	}
}

// end says synced if the reader is current, and otherwise goes on to a later head.
// A behind makes the reader count mentions afresh, so in a full list it waits until after synced.
func (c *catchUp) end(out *push.Buffer) {
	s, head := c.sub, c.replay.head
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

	synced := push.Notice{Op: "synced", Cursor: head, Full: &full}
	if c.compare != nil {
		synced.Summary = &c.compare.summary
	}
	s.frames.notify(out, synced)
	if c.continuesFull && !s.place.missedMessage() {
		s.sayBehind(out)
		s.catchUp = emptyCatchUp(s, head, c.position)
		return
	}
	s.catchUp = nil
	s.setBehind(false)
	if s.conflation != nil {
		s.conflation.endRound(c.position)
	}
}
