package fanout

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/snapshot"
)

// A replay is the first part of a catch-up: the guaranteed messages of a feed, up to a fixed head.
// It takes each page from the replay cache, the tail or the disk.
type replay struct {
	hub    *Hub
	feed   *feed
	payer  fair.Payer
	frames *framer
	head   message.Cursor

	from, through uint64         // it is the messages between these seqs
	at            message.Cursor // how far it has come
	harmless      uint64         // so many trims are known to have left it no gap
	as            push.Type
	sent          mentions
	mayHaveHoles  bool     // it takes history as it finds it
	sentSeqs      []uint64 // only if it may have holes
	private       bool     // its pages are of no use to other subscriptions
}

func (r *replay) startAfter(seq, trims uint64, as push.Type) {
	r.from, r.at.Seq, r.at.Trims, r.as = seq, seq, trims, as
	r.mayHaveHoles = trims != 0 || as != push.Recovered
	r.private = r.private || r.mayHaveHoles
}

func (r *replay) done() bool {
	return r.at.Seq >= r.head.Seq
}

// drain sends the next page if it is in memory, unless retention has trimmed a message of the
// replay. The caller holds the hub's read lock.
func (r *replay) drain(out *push.Buffer) (status push.Status, trimmed bool) {
	if r.gapIsCheap() && r.fromCache(out) {
		return push.Ready, false
	}
	r.keepPage(out, func() { status, trimmed = r.fromTail(out, drainEffort) })
	return status, trimmed
}

// fetch is like drain, but searches longer, and waits for the store. The caller holds no lock.
func (r *replay) fetch(out *push.Buffer) (trimmed bool, err error) {
	if r.fromCache(out) {
		return false, nil
	}
	r.keepPage(out, func() {
		var status push.Status
		r.hub.mu.RLock()
		status, trimmed = r.fromTail(out, tailEffort)
		r.hub.mu.RUnlock()
		if status == push.NeedsFetch {
			trimmed, err = r.fromDisk(out)
		}
	})
	return trimmed, err
}

// gapIsCheap reports whether the store can tell, in a moment, if the replay has a gap.
// For a wildcard it looks at the mark of every subject that was trimmed past the cursor.
func (r *replay) gapIsCheap() bool {
	return (r.head.Seq-r.at.Seq)*uint64(len(r.feed.patterns)) <= tailEffort || r.feed.patterns.Exact()
}

// fromTail replays from memory where that is possible and cheaper than the index on disk.
func (r *replay) fromTail(out *push.Buffer, effort int) (_ push.Status, trimmed bool) {
	items, ok := r.hub.tail.between(r.at.Seq, r.head.Seq)
	if !ok || r.at.Trims != 0 { // the tail does not know the holes of history
		return push.NeedsFetch, false
	}
	missed, found := r.missedVersions(make([]*snapshot.Version, 0, 128), min(effort, len(items)))
	if !found && len(items)*len(r.feed.patterns) > effort {
		return push.NeedsFetch, false
	}
	// Once under way, this replay has all that it needs, whatever is trimmed meanwhile.
	if r.at.Seq == r.from && r.hasGap() {
		return push.Ready, true
	}
	for _, v := range slices.Backward(missed) {
		if out.Room() <= 0 {
			return push.Ready, false
		}
		r.at.Seq = v.Seq
		r.send(&v.Encoded, out)
	}
	if found {
		r.at.Seq = r.head.Seq
		return push.Ready, false
	}
	for _, it := range items {
		if out.Room() <= 0 {
			break
		}
		r.at.Seq = it.Seq
		if !it.Erased() && r.feed.patterns.Match(it.Subject) {
			r.send(it.published(), out)
		}
	}
	return push.Ready, false
}

// missedVersions appends what the replay has yet to send, newest first, at a cost that does not
// grow with the messages of other subjects. It can if the feed names its subjects, and all their
// messages in the tail are retained and whole. It gives up after about effort steps.
func (r *replay) missedVersions(missed []*snapshot.Version, effort int) (_ []*snapshot.Version, found bool) {
	const maxSteps = 4096 // under the read lock
	effort = min(effort, maxSteps)
	for _, p := range r.feed.patterns {
		name := subject.Subject(p)
		if !p.Exact() || r.hub.tail.unretained[name] != nil {
			return nil, false
		}
		for v := range r.hub.snapshots.Recent(name) {
			if v.Seq != 0 && v.Seq <= r.at.Seq {
				break
			}
			effort--
			if effort < 0 || v.Grown() {
				return nil, false
			}
			if v.Seq != 0 && v.Seq <= r.head.Seq && !v.Erased() {
				missed = append(missed, v)
			}
		}
	}
	if len(r.feed.patterns) > 1 {
		slices.SortFunc(missed, func(a, b *snapshot.Version) int { return cmp.Compare(b.Seq, a.Seq) })
	}
	return missed, true
}

func (r *replay) fromDisk(out *push.Buffer) (trimmed bool, _ error) {
	start := len(out.Bytes)
	trims := r.hub.State().Trims
	reached, err := r.readPage(out)
	if err != nil || r.hasGap() {
		out.Bytes = out.Bytes[:start]
		return err == nil, err
	}
	r.at.Seq, r.harmless = reached, trims
	return false, nil
}

// hasGap reports whether retention has trimmed a message that the replay has yet to send.
func (r *replay) hasGap() bool {
	return r.hub.history.Gap(r.feed.patterns, r.at.Seq, max(r.at.Trims, r.harmless))
}

func (r *replay) readPage(out *push.Buffer) (reached uint64, err error) {
	wanted := history.Range{Patterns: r.feed.patterns, After: r.at.Seq, Through: r.head.Seq}
	var scratch push.Scratch
	return r.hub.history.Read(r.payer, wanted, func(m *message.Message) bool {
		r.send(scratch.Encode(m, r.at), out)
		return out.Room() > 0
	})
}

func (r *replay) send(m *push.Encoded, out *push.Buffer) {
	if m.ExpiresAt != 0 {
		r.private = true
	}
	if m.Expired() {
		return
	}
	r.frames.emit(out, r.as, m)
	r.sent.add(m.Subject)
	if r.mayHaveHoles && len(r.sentSeqs) < maxListed {
		r.sentSeqs = append(r.sentSeqs, m.Seq)
	}
}

// maxListed bounds the seqs that a replay remembers. It is the most that last can ask for.
const maxListed = 10_000

// hasSent reports whether r has just sent v as a message. Of a text it has sent only pieces.
func (r *replay) hasSent(v *snapshot.Version) bool {
	if v.Seq <= r.from || v.Seq > r.through || v.Grown() {
		return false
	}
	if !r.mayHaveHoles {
		return true
	}
	i, found := slices.BinarySearch(r.sentSeqs, v.Seq)
	if i < maxListed {
		return found
	}
	return !r.hub.history.Gap(subject.Set{subject.Pattern(v.Subject)}, v.Seq-1, 0)
}
