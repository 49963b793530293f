package queue

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
)

// A Set is all queues and the schedule. Its changes go into the batch between [Set.Begin] and [Set.End].
type Set struct {
	totals
	index   index
	agenda  *btree.BTreeG[*queue] // those that have a due time
	entries uint64
	queues  pool[queue]
	readers pool[reader]
	loading map[uint64]*queue // by id, until [Set.Loaded]

	// These belong to the batch.
	batch     *history.Batch
	stored    totals
	changed   []*queue
	runs      openRuns
	gathering bool
	scanned   map[*queue][]Entry // the last that a Scanner has read of each, which are likely to be read again or released next
}

type totals struct {
	lastID   uint64
	schedule schedule
}

// NewSet returns an empty set.
func NewSet() *Set {
	sooner := func(a, b *queue) bool { return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.id, b.id)) < 0 }
	return &Set{agenda: btree.NewBTreeGOptions(sooner, btree.Options{NoLocks: true})}
}

// Begin begins the changes of a batch.
func (s *Set) Begin(b *history.Batch) {
	s.batch, s.stored = b, s.totals
}

// A Change is news for the readers of a queue.
type Change struct {
	Queue   uint64
	Rank    message.Rank // which [Backlog.Urgency] gives for it
	Dropped bool         // a cohort has dropped entries; otherwise the queue has only grown
}

// End stores what has changed, and returns what of that concerns readers.
func (s *Set) End() (changes []Change) {
	for _, q := range s.changed {
		if q.pushed || q.dropped {
			changes = append(changes, Change{Queue: q.id, Rank: q.selector.rank, Dropped: q.dropped})
		}
		q.changed, q.pushed, q.dropped = false, false, false
		s.plan(q)
		if at := (history.Address{Kind: history.Queue, Owner: q.id}); len(q.cohorts) > 0 || q.head.Count < q.tail.Count {
			s.batch.Put(at, q)
		} else {
			s.batch.Remove(at)
			s.queues.put(q)
		}
	}
	s.changed, s.runs, s.scanned = nil, nil, nil
	if s.totals != s.stored {
		s.batch.Put(history.Address{Kind: history.QueueTotals}, &s.totals)
	}
	return changes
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

// turn returns the newest.
func (s *Set) turn() uint64 {
	return s.batch.State().Head + s.schedule.released
}

// Offer adds the newest message to the queues that select it, and returns its turn. That is
// zero if none does, or if it goes to the schedule.
func (s *Set) Offer(m *message.Message) (turn uint64) {
	queues := s.index.match(m.Seq, m.Subject, m.Rank)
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
	s.runs.add(s.batch, q, e)
	if !s.gathering {
		s.runs.end(s.batch)
	}
	s.entries++
	s.touch(q)
}

func (s *Set) release(q *queue, budget *Budget) {
	before := q.head.Count
	if q.release(s.batch, s.scanned[q], budget) {
		s.entries -= q.head.Count - before
		s.touch(q)
	}
}

// Holds is a [history.Batch.Holds] for the queues.
func (s *Set) Holds(m *message.Message) bool {
	holds := func(q *queue) bool { return q.holds(s.batch, m) }
	if slices.ContainsFunc(s.index.match(m.Seq, m.Subject, m.Rank), holds) {
		return true
	}
	return slices.ContainsFunc(s.index.matchPrivate(m.Subject), holds)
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
		s.Gather(true)
		s.schedule.release(s.batch, now, &own, func(e *Entry) {
			released(e.Seq, s.turn())
			for _, q := range s.index.match(e.Seq, e.Subject, e.Rank) {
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
		s.Gather(false)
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

// Unneeded returns the bytes of the entries that [Set.Tidy] has yet to remove.
func (s *Set) Unneeded() (bytes int64) {
	s.agenda.Scan(func(q *queue) bool {
		bytes += q.needed().Bytes - q.head.Bytes
		return q.due == AtOnce
	})
	return bytes
}

// Delayed returns what waits in the schedule.
func (s *Set) Delayed() Load {
	return s.schedule.waiting
}

// Records returns about how many records the set has in the store.
func (s *Set) Records() uint64 {
	return uint64(s.queues.used) + s.entries + s.schedule.waiting.Count
}
