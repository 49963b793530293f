package queue

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Set is all queues and the schedule. Its changes go into the batch between [Set.Begin] and [Set.End].
type Set struct {
	totals
	byID      map[uint64]*queue
	byPattern map[subject.Pattern][]*queue // those that take publishes
	shared    subject.Index[*queue]        // the same
	private   subject.Index[*queue]
	agenda    *btree.BTreeG[*queue] // those that have a due time
	entries   uint64

	batch   *history.Batch
	stored  totals
	changed []*queue
	matched []*queue // scratch space of match
}

type totals struct {
	lastID   uint64
	schedule schedule
}

// NewSet returns an empty set.
func NewSet() *Set {
	sooner := func(a, b *queue) bool { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.id, b.id)) < 0 }
	return &Set{byID: map[uint64]*queue{}, byPattern: map[subject.Pattern][]*queue{}, agenda: btree.NewBTreeGOptions(sooner, btree.Options{NoLocks: true})}
}

// Begin begins the changes of a batch.
func (s *Set) Begin(b *history.Batch) {
	s.batch, s.stored = b, s.totals
}

// End stores what has changed, and returns the ids of those queues.
func (s *Set) End() (ids []uint64) {
	for _, q := range s.changed {
		q.changed, ids = false, append(ids, q.id)
		s.plan(q)
		if at := (history.Address{Kind: history.Queue, Owner: q.id}); len(q.cohorts) > 0 || q.head.Count < q.tail.Count {
			s.batch.Put(at, q)
		} else {
			s.batch.Remove(at)
			delete(s.byID, q.id)
		}
	}
	s.changed = nil
	if s.totals != s.stored {
		s.batch.Put(history.Address{Kind: history.QueueTotals}, &s.totals)
	}
	return ids
}

func (s *Set) touch(q *queue) {
	if !q.changed {
		q.changed, s.changed = true, append(s.changed, q)
	}
}

// plan gives q its place in the agenda.
func (s *Set) plan(q *queue) {
	due := q.nextDue()
	if due == q.due {
		return
	}
	s.agenda.Delete(q)
	if q.due = due; due != 0 {
		s.agenda.Set(q)
	}
}

// match returns the queues that take a message. They are valid until the next call.
func (s *Set) match(seq uint64, name subject.Subject, rank message.Rank) []*queue {
	if len(s.byPattern) == 0 {
		return nil
	}
	s.matched = slices.DeleteFunc(s.shared.Match(s.matched[:0], name), func(q *queue) bool { return !q.takes(seq) || !q.selector.accepts(name, rank) })
	return s.matched
}

// turn returns the newest.
func (s *Set) turn() uint64 {
	return s.batch.State().Head + s.schedule.released
}

// Offer adds the newest message to the queues that select it, and returns its turn. That is
// zero if none does, or if it goes to the schedule.
func (s *Set) Offer(m *message.Message) (turn uint64) {
	queues := s.match(m.Seq, m.Subject, m.Rank)
	if m.Lapsed || len(queues) == 0 && m.DeliverAt == 0 {
		return 0
	}
	e := EntryOf(m)
	if m.DeliverAt != 0 {
		e.Delayed = true
		s.schedule.add(s.batch, &e)
	} else {
		turn = s.turn()
	}
	for _, q := range queues {
		if e.Delayed {
			q.delayed = q.delayed.plus(loadOf(e.Size))
		} else {
			s.push(q, &e, turn)
		}
		s.touch(q)
		q.grown()
	}
	return turn
}

func (s *Set) push(q *queue, e *Entry, turn uint64) {
	q.push(s.batch, e, turn)
	s.entries++
	s.touch(q)
}

func (s *Set) release(q *queue, budget *Budget) {
	before := q.head.Count
	if q.release(s.batch, budget) {
		s.entries -= q.head.Count - before
		s.touch(q)
	}
}

// Holds is a [history.Batch.Holds] for the queues.
func (s *Set) Holds(m *message.Message) bool {
	holds := func(q *queue) bool { return q.holds(s.batch, m) }
	if slices.ContainsFunc(s.match(m.Seq, m.Subject, m.Rank), holds) {
		return true
	}
	s.matched = s.private.Match(s.matched[:0], m.Subject)
	return slices.ContainsFunc(s.matched, holds)
}

// Due returns when [Set.Tidy] next has something to do, or zero.
func (s *Set) Due() int64 {
	if q, ok := s.agenda.Min(); ok {
		return Earliest(q.due, s.schedule.due())
	}
	return s.schedule.due()
}

// Tidy releases the delayed messages that are due, has the cohorts drop, and removes the entries that
// nobody needs. Each of the two has its own budget, so that neither can starve the other.
func (s *Set) Tidy(now int64, marks Marks, budget Budget, released func(seq, turn uint64)) {
	if due, own := s.schedule.due(), budget; due != 0 && due <= now {
		s.schedule.release(s.batch, now, &own, func(e *Entry) {
			released(e.Seq, s.turn())
			for _, q := range s.match(e.Seq, e.Subject, e.Rank) {
				if e.Seq > q.since {
					q.delayed = q.delayed.minus(loadOf(e.Size))
				}
				if !q.skip.Match(e.Subject) {
					s.push(q, e, s.turn())
				}
				s.touch(q)
				q.grown()
			}
		})
	}
	for _, q := range s.changed {
		s.plan(q)
	}
	const work = 4 // of a queue
	for q, ok := s.agenda.Min(); ok && q.due <= now && budget.Spend(work); q, ok = s.agenda.Min() {
		s.release(q, &budget)
		for _, c := range q.cohorts {
			c.drop(s.batch, q, marks, now, &budget)
		}
		s.release(q, &budget)
		s.touch(q)
		s.plan(q)
	}
}

// Delayed returns what waits in the schedule.
func (s *Set) Delayed() Load {
	return s.schedule.waiting
}

// Records returns about how many records the set has in the store.
func (s *Set) Records() uint64 {
	return uint64(len(s.byID)) + s.entries + s.schedule.waiting.Count
}
