package queue

import (
	"cmp"
	"fmt"

	"github.com/tidegate/tidegate/history"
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
	backlog *Backlog
	batch   *history.Batch
	budget  *Budget
	order   Order
	ahead   int       // how many entries it reads of a queue at once
	buffers [][]Entry // by reader
}

// Scan returns a scanner for about as many messages as expected.
func (b *Backlog) Scan(batch *history.Batch, budget *Budget, order Order, expected int) *Scanner {
	ahead := max(1, expected/max(1, len(b.readers)))
	return &Scanner{backlog: b, batch: batch, budget: budget, order: order, ahead: ahead, buffers: make([][]Entry, len(b.readers))}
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
	return e, true
}

// fill sees to it that the buffer of a reader with unread entries starts with one. It reports whether it could.
func (s *Scanner) fill(i int) bool {
	const maxAhead = 1024
	r, buffer := s.backlog.readers[i], &s.buffers[i]
	for {
		if len(*buffer) == 0 {
			n := int(min(uint64(s.ahead), r.last().Count-r.at.Count))
			s.ahead, *buffer = min(2*s.ahead, maxAhead), make([]Entry, 0, n)
			r.queue.walk(s.batch, r.at.turn, func(e *Entry) bool {
				*buffer = append(*buffer, *e)
				return len(*buffer) < n
			})
			r.queue.scanned = *buffer
		}
		if len(*buffer) == 0 {
			s.batch.Fail(fmt.Errorf("the entries of queue %d past turn %d are missing", r.queue.id, r.at.turn))
			return false
		}
		if !r.hasTaken(s.batch, &(*buffer)[0]) {
			return true
		}
		r.pass(s.batch, &(*buffer)[0])
		*buffer = (*buffer)[1:]
		if !s.budget.Spend(1) {
			return false
		}
	}
}
