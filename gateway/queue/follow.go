package queue

import (
	"slices"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// Follow gives b the messages of the patterns from now on, under the given limits. With byRank, an urgent one
// never waits behind another. What it has not read of other queues stays in it: see [Backlog.Closing].
func (s *Set) Follow(b *Backlog, patterns subject.Set, byRank bool, limits Limits) {
	wanted := map[*queue]bool{}
	var queues []*queue
	want := func(q *queue) {
		if !wanted[q] {
			wanted[q], queues = true, append(queues, q)
		}
	}
	selectors := selectorsOf
	if b.hasCopies() {
		selectors = wholeSelectorsOf
	}
	for _, selector := range selectors(patterns, byRank) {
		want(s.sharedQueue(selector))
	}
	for _, r := range b.readers {
		if r.follows() && !wanted[r.queue] && r.queue.delayed.Count > 0 {
			want(s.remainderOf(r.queue, patterns))
		}
	}
	for _, r := range b.readers {
		if r.follows() && !wanted[r.queue] {
			r.end = new(r.queue.tail)
		}
		if r.follows() {
			delete(wanted, r.queue)
		}
		if r.cohort.Limits != limits {
			r.withdraw()
			r.enrol(limits)
			s.touch(r.queue)
		}
	}
	b.readers = slices.Grow(b.readers, len(wanted))
	for _, q := range queues {
		if wanted[q] {
			s.addReader(b, q, limits)
		}
	}
	b.guarded = limits.MaxBytes == 0
	b.share()
}

func (s *Set) sharedQueue(selector Selector) *queue {
	if q := s.index.find(selector.pattern, func(q *queue) bool { return q.until == 0 && q.selector.equal(&selector) }); q != nil {
		return q
	}
	head := s.batch.State().Head
	return s.newQueue(queue{selector: selector, since: head}, position{through: head})
}

func (s *Set) newQueue(like queue, start position) *queue {
	q := s.queues.get(like)
	s.lastID++
	q.id, q.head, q.tail = s.lastID, start, start
	s.index.add(q)
	return q
}

func (s *Set) addReader(b *Backlog, q *queue, limits Limits) *reader {
	r := s.readers.get(reader{backlog: b, queue: q, since: s.turn(), at: q.tail, erased: q.erased})
	r.enrol(limits)
	b.readers = append(b.readers, r)
	s.touch(q)
	return r
}

func (s *Set) removeReader(r *reader) {
	r.unguard()
	r.withdraw()
	s.touch(r.queue)
	if len(r.queue.cohorts) == 0 {
		if r.queue.head.Count < r.queue.tail.Count {
			s.batch.RemoveReleased() // while it still holds those entries' messages, or what goes would depend on where the batch ends
		}
		s.index.remove(r.queue)
	}
	s.readers.put(r)
}

// Inherit adds a stored message to b that was published before b followed it. Such messages must come in order
// of their seqs, each once, and before anything is read. They go into queues of b's own.
func (s *Set) Inherit(b *Backlog, m *message.Message) {
	var shared, own *reader
	for _, r := range b.readers {
		switch {
		case r.end != nil || r.queue.until != 0 || !r.queue.selector.matches(m.Subject, m.Rank):
		case r.queue.private:
			own = r
		default:
			shared = r
		}
	}
	if own == nil && shared != nil {
		own = s.addReader(b, s.newQueue(queue{selector: shared.queue.selector, private: true}, position{}), shared.cohort.Limits)
	}
	if own != nil {
		s.push(own.queue, new(EntryOf(m)), m.Seq)
	}
}

// Moved must follow each change of b's positions. It removes the readers that have come to
// their end, and the entries that nobody needs.
func (s *Set) Moved(b *Backlog, budget Budget) {
	for _, r := range b.readers {
		s.release(r.queue, &budget)
		s.plan(r.queue)
	}
	b.readers = slices.DeleteFunc(b.readers, func(r *reader) bool {
		done := !r.follows() && r.at.Count == r.last().Count
		if done {
			s.removeReader(r)
		}
		return done
	})
}

// Abandon empties b, in steps, and reports whether it is done.
func (s *Set) Abandon(b *Backlog, budget *Budget) (done bool) {
	for _, r := range b.readers {
		s.removeReader(r)
	}
	b.note(false)
	b.readers, b.overflows = nil, nil
	done = true
	s.batch.Walk(history.Address{Kind: history.Taken, Owner: b.Owner}, func(at history.Address, _ *record.Reader) bool {
		s.batch.Remove(at)
		done = budget.Spend(1)
		return done
	})
	return done
}
