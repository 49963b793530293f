package fanout

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// maxCompared bounds the comparisons of a subject with a pattern under the read lock.
const maxCompared = 16 << 10

// gapIsCheap reports whether the store can tell, within that bound, if the replay has a gap.
// For a wildcard it looks at the mark of every subject that was trimmed past the cursor.
func (s *Subscription) gapIsCheap() bool {
	return (s.catchUp.head.Seq-s.catchUp.at.Seq)*uint64(len(s.Patterns())) <= maxCompared || s.Patterns().Exact()
}

// replayTail replays from memory where that is possible and cheaper than the index on disk.
func (s *Subscription) replayTail(out *push.Buffer) push.Status {
	c := s.catchUp
	items, ok := s.hub.tail.between(c.at.Seq, c.head.Seq)
	if !ok || c.at.Trims != 0 { // the tail does not know the holes of history
		return push.NeedsDisk
	}
	missed, found := s.missedVersions(make([]*snapshot.Version, 0, 128), len(items))
	if !found && len(items)*len(s.Patterns()) > maxCompared {
		return push.NeedsDisk
	}
	// Once under way, this replay has all that it needs, whatever is trimmed meanwhile.
	if c.at.Seq == c.from && s.hub.history.Gap(s.Patterns(), c.at.Seq, 0) {
		s.resync(fault.HistoryTrimmed, out)
		return push.Ready
	}
	for _, v := range slices.Backward(missed) {
		if out.Room() <= 0 {
			return push.Ready
		}
		c.at.Seq = v.Seq
		s.replay(&v.Encoded, out)
	}
	if found {
		c.at.Seq = c.head.Seq
		return push.Ready
	}
	for _, it := range items {
		if out.Room() <= 0 {
			break
		}
		c.at.Seq = it.Seq
		if s.Patterns().Match(it.Subject) {
			s.replay(&it.Encoded, out)
		}
	}
	return push.Ready
}

// missedVersions appends what the replay has yet to send, newest first, at a cost that does not
// grow with the messages of other subjects. It can if s names its subjects, and all their
// messages in the tail are retained. It gives up after about effort steps.
func (s *Subscription) missedVersions(missed []*snapshot.Version, effort int) (_ []*snapshot.Version, found bool) {
	const maxSteps = 4096 // under the read lock
	h, c := s.hub, s.catchUp
	effort = min(effort, maxSteps)
	for _, p := range s.Patterns() {
		name := subject.Subject(p)
		if !p.Exact() || h.tail.unretained[name] != nil {
			return nil, false
		}
		for v := range h.snapshots.Recent(name) {
			if v.Seq != 0 && v.Seq <= c.at.Seq {
				break
			}
			effort--
			if effort < 0 {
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

// Fetch adds one page of a catch-up to out, waiting for the store. Call it when
// [Subscription.Drain] says [push.NeedsDisk]; the subscription is then [push.Ready].
func (s *Subscription) Fetch(out *push.Buffer) (err error) {
	if c := s.catchUp; c.at.Seq == c.head.Seq {
		s.fetchSnapshots(out)
	} else if !s.replayKept(out) {
		s.keepPage(out, func() { err = s.replayDisk(out) })
	}
	return err
}

func (s *Subscription) replayDisk(out *push.Buffer) error {
	c, start := s.catchUp, len(out.Bytes)
	reached, err := s.readPage(out)
	switch {
	case err != nil:
		out.Bytes = out.Bytes[:start]
	case s.hub.history.Gap(s.Patterns(), c.at.Seq, c.at.Trims):
		out.Bytes = out.Bytes[:start]
		s.resync(fault.HistoryTrimmed, out)
	default:
		c.at.Seq = reached
	}
	return err
}

func (s *Subscription) readPage(out *push.Buffer) (reached uint64, err error) {
	c := s.catchUp
	wanted := history.Range{Patterns: s.Patterns(), After: c.at.Seq, Through: c.head.Seq}
	return s.hub.history.Read(wanted, func(m *message.Message) bool {
		encoded := push.Encode(m, c.at)
		s.replay(&encoded, out)
		return out.Room() > 0
	})
}

func (s *Subscription) replay(m *push.Encoded, out *push.Buffer) {
	if m.ExpiresAt != 0 {
		s.catchUp.private = true
	}
	if !m.Expired() {
		s.emit(out, s.catchUp.as, m)
		s.catchUp.noteSent(m)
	}
}

// maxListed bounds the seqs that a replay remembers. It is the most that last can ask for.
const maxListed = 10_000

func (c *catchUp) noteSent(m *push.Encoded) {
	c.sent.add(m.Subject)
	if c.mayHaveHoles && len(c.sentSeqs) < maxListed {
		c.sentSeqs = append(c.sentSeqs, m.Seq)
	}
}

// replayed reports whether this catch-up has just sent v as a message.
func (s *Subscription) replayed(v *snapshot.Version) bool {
	c := s.catchUp
	if v.Seq <= c.from || v.Seq > c.through {
		return false
	}
	if !c.mayHaveHoles {
		return true
	}
	i, found := slices.BinarySearch(c.sentSeqs, v.Seq)
	if i < maxListed {
		return found
	}
	return !s.hub.history.Gap(subject.Set{subject.Pattern(v.Subject)}, v.Seq-1, 0)
}
