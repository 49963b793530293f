package queue

import (
	"cmp"
	"fmt"
)

// An Order says which rank a [Scanner] takes first. Within a rank, it takes the oldest.
type Order int

// The orders.
const (
	LeastUrgent Order = iota - 1
	AnyRank
	MostUrgent
)

// A Scanner reads a backlog that has caught up, for one entry of the journal.
type Scanner struct {
	set     *Set
	backlog *Backlog
	budget  *Budget
	order   Order
	ahead   int       // how many entries it reads of a queue at once
	buffers [][]Entry // by reader
}

// Scan returns a scanner of b for about as many messages as expected.
func (s *Set) Scan(b *Backlog, budget *Budget, order Order, expected int) *Scanner {
	ahead := max(1, expected/max(1, len(b.readers)))
	return &Scanner{set: s, backlog: b, budget: budget, order: order, ahead: ahead, buffers: make([][]Entry, len(b.readers))}
}

// Next takes the next message out of the backlog, unless there is none or the budget runs out on the way to it.
func (s *Scanner) Next() (e Entry, ok bool) {
	best := -1
	for i, r := range s.backlog.readers {
		if r.unread().Count == 0 {
			continue
		}
		byRank := -1
		if best >= 0 {
			byRank = int(s.order) * cmp.Compare(r.queue.selector.rank, s.backlog.readers[best].queue.selector.rank)
		}
		switch {
		case byRank > 0:
		case !s.fill(i):
			return e, false
		case byRank < 0 || s.buffers[i][0].Turn() < s.buffers[best][0].Turn():
			best = i
		}
	}
	if best < 0 {
		return e, false
	}
	e, s.buffers[best] = s.buffers[best][0], s.buffers[best][1:]
	s.backlog.readers[best].moveTo(e.end)
	if s.backlog.hasCopies() {
		s.passCopies(&e)
	}
	return e, true
}

// fill sees to it that the buffer of a reader with unread entries starts with one. It reports whether it could.
func (s *Scanner) fill(i int) bool {
	const maxAhead = 1024
	r, buffer := s.backlog.readers[i], &s.buffers[i]
	for {
		if len(*buffer) == 0 {
			n := int(min(uint64(s.ahead), r.last().Count-r.at.Count))
			s.ahead, *buffer = min(2*s.ahead, maxAhead), s.read(r, n)
		}
		if len(*buffer) == 0 {
			s.set.batch.Fail(fmt.Errorf("the entries of queue %d past turn %d are missing", r.queue.id, r.at.turn))
			return false
		}
		if !r.hasTaken(s.set.batch, &(*buffer)[0]) {
			return true
		}
		r.pass(s.set.batch, &(*buffer)[0])
		*buffer = (*buffer)[1:]
		if !s.budget.Spend(1) {
			return false
		}
	}
}

// read returns the next n entries of a reader. The caller must not change them, since
// the readers that are at the same place share them, as a whole fleet does for one command.
func (s *Scanner) read(r *reader, n int) []Entry {
	if last := s.set.scanned[r.queue]; len(last) >= max(n, 1) && last[0].end.Count == r.at.Count+1 {
		return last[:n]
	}
	entries := make([]Entry, 0, n)
	r.queue.walk(s.set.batch, r.at.turn, func(e *Entry) bool {
		entries = append(entries, *e)
		return len(entries) < n
	})
	if s.set.scanned == nil {
		s.set.scanned = map[*queue][]Entry{}
	}
	s.set.scanned[r.queue] = entries
	return entries
}
