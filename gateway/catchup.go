package gateway

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/history"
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

	from uint64          // the replay is the messages past this seq
	at   protocol.Cursor // how far the replay has come
	as   protocol.Type
	sent mentions

	full    bool            // send every snapshot
	since   uint64          // or only those that changed after this position
	visited subject.Subject // how far the snapshots have come
}

// beginCatchUp fixes the head and has s wait for what follows it, in one step under the
// gateway's lock. The catch-up that it returns has nothing to send yet.
func (s *Subscription) beginCatchUp() *catchUp {
	head, position := s.gateway.head(), s.gateway.tail.position
	s.standAtHead()
	s.catchUp = &catchUp{head: head, position: position, from: head.Seq, at: head, since: position}
	return s.catchUp
}

func (c *catchUp) replayAfter(seq, trims uint64, as protocol.Type) {
	c.from, c.at.Seq, c.at.Trims, c.as = seq, seq, trims, as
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
	c.from, c.at, c.full = c.head.Seq, c.head, !s.noSnapshots
	s.notify(out, protocol.Notice{Op: "resync", Reason: reason, Cursor: c.head})
}

// drainCatchUp sends the next page. The caller holds the gateway's read lock.
func (s *Subscription) drainCatchUp(out *protocol.Buffer) Status {
	c := s.catchUp
	if c.at.Seq < c.head.Seq {
		return s.replayTail(out)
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

// replayTail replays from memory where that is possible and cheaper than the index on disk.
func (s *Subscription) replayTail(out *protocol.Buffer) Status {
	const mostCompared = 16 << 10 // under the read lock

	c := s.catchUp
	items, ok := s.gateway.tail.between(c.at.Seq, c.head.Seq)
	if !ok || c.at.Trims != 0 { // the tail does not know the holes of history
		return NeedsDisk
	}
	missed, found := s.missedVersions(make([]*snapshot.Version, 0, 128), len(items))
	if !found && len(items)*len(s.Patterns()) > mostCompared {
		return NeedsDisk
	}
	// Once under way, this replay has all that it needs, whatever is trimmed meanwhile.
	if c.at.Seq == c.from && s.gateway.store.Gap(s.Patterns(), c.at.Seq, 0) {
		s.resync(protocol.HistoryTrimmed, out)
		return Ready
	}
	for _, v := range slices.Backward(missed) {
		if out.Room() <= 0 {
			return Ready
		}
		c.at.Seq = v.Seq
		s.replay(&v.Encoded, out)
	}
	if found {
		c.at.Seq = c.head.Seq
		return Ready
	}
	for _, it := range items {
		if out.Room() <= 0 {
			break
		}
		if c.at.Seq = it.Seq; s.Patterns().Match(it.Subject) {
			s.replay(&it.Encoded, out)
		}
	}
	return Ready
}

// missedVersions appends what the replay has yet to send, newest first, at a cost that does not
// grow with the messages of other subjects. It can if s names its subjects, and all their
// messages in the tail are retained. It gives up after about effort steps.
func (s *Subscription) missedVersions(missed []*snapshot.Version, effort int) (_ []*snapshot.Version, found bool) {
	const mostSteps = 4096 // under the read lock
	g, c := s.gateway, s.catchUp
	effort = min(effort, mostSteps)
	for _, p := range s.Patterns() {
		name := subject.Subject(p)
		if !p.Exact() || g.tail.fleeting[name] != nil {
			return nil, false
		}
		for v := range g.snapshots.Recent(name) {
			if v.Seq != 0 && v.Seq <= c.at.Seq {
				break
			}
			if effort--; effort < 0 {
				return nil, false
			}
			if v.Seq != 0 && v.Seq <= c.head.Seq {
				missed = append(missed, v)
			}
		}
	}
	if len(s.Patterns()) > 1 {
		slices.SortFunc(missed, func(a, b *snapshot.Version) int { return cmp.Compare(b.Seq, a.Seq) })
	}
	return missed, true
}

// Fetch adds one page of history to out, waiting for the disk. Call it when
// [Subscription.Drain] says [NeedsDisk]; the subscription is then [Ready].
func (s *Subscription) Fetch(out *protocol.Buffer) error {
	c, start := s.catchUp, len(out.Bytes)
	reached, err := s.readPage(out)
	switch {
	case err != nil:
		out.Bytes = out.Bytes[:start]
	case s.gateway.store.Gap(s.Patterns(), c.at.Seq, c.at.Trims):
		out.Bytes = out.Bytes[:start]
		s.resync(protocol.HistoryTrimmed, out)
	default:
		c.at.Seq = reached
	}
	return err
}

func (s *Subscription) readPage(out *protocol.Buffer) (reached uint64, err error) {
	c := s.catchUp
	wanted := history.Range{Patterns: s.Patterns(), After: c.at.Seq, Through: c.head.Seq}
	return s.gateway.store.Read(wanted, func(m *message.Message) bool {
		encoded := protocol.Encode(m, c.at)
		s.replay(&encoded, out)
		return out.Room() > 0
	})
}

func (s *Subscription) replay(m *protocol.Encoded, out *protocol.Buffer) {
	if !m.Expired() {
		out.Message(s.id, s.catchUp.as, m)
		s.catchUp.sent.add(m.Subject)
	}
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
