package queue

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/subject"
)

// Any client can make a watched backlog, and a selector with exceptions would give each a queue of its own. So these read
// whole patterns, and a message that two of those select has a copy in both queues, at the same turn.
// Its copies are counted one by one, and always leave the backlog together.

// hasCopies reports whether a message may be in several of b's queues.
func (b *Backlog) hasCopies() bool {
	return b.overflows != nil
}

// wholeSelectorsOf returns selectors without exceptions, for those of the patterns that no other covers.
func wholeSelectorsOf(patterns subject.Set, byRank bool) (selectors []Selector) {
	covered := map[subject.Pattern]bool{}
	for p, earlier := range overlapping(patterns) {
		if earlier.Covers(p) {
			covered[p] = true
			continue
		}
		for _, other := range earlier {
			covered[other] = covered[other] || p.Covers(other)
		}
	}
	for _, p := range patterns {
		if !covered[p] {
			selectors = appendRanks(selectors, Selector{pattern: p, ranked: byRank})
		}
	}
	return selectors
}

// take removes an entry that r has not read, with its copies.
func (b *Backlog) take(batch *history.Batch, r *reader, e *Entry) {
	r.take(batch, e)
	if !b.hasCopies() {
		return
	}
	turn := e.Turn()
	for _, other := range b.readers {
		if other == r || turn <= other.at.turn || turn > other.last().turn || !e.Erased && !other.queue.selector.matches(e.Subject, e.Rank) {
			continue
		}
		if twin, found := other.queue.find(batch, turn); found && twin.Seq == e.Seq && !other.hasTaken(batch, &twin) {
			other.take(batch, &twin)
		}
	}
}

// passCopies moves the readers past the copies of the entry that Next has just taken. Each is first in its buffer.
func (s *Scanner) passCopies(e *Entry) {
	for i, buffer := range s.buffers {
		if len(buffer) > 0 && isCopy(buffer[0], *e) {
			s.backlog.readers[i].moveTo(buffer[0].end)
			s.buffers[i] = buffer[1:]
		}
	}
}

func isCopy(a, b Entry) bool {
	return a.Seq == b.Seq && a.Turn() == b.Turn()
}
