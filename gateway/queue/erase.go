package queue

import (
	"slices"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/record"
)

// Positions count the entries of a queue, so none can go from its middle. That of an erased message stays, without
// its subject, and a consumer passes over it as it does one that is cancelled.

// Erase goes on through the records of at's kind, which is [history.Scheduled], [history.QueueRun] or
// [history.Taken], and takes out the messages that the batch condemns. They move only in that order.
func (s *Set) Erase(at *history.Address, budget *Budget) (done bool) {
	s.scanned, done = nil, true
	s.batch.WalkKind(*at, func(found history.Address, r *record.Reader) bool {
		switch {
		case *budget <= 0:
			*at, done = found, false
		case found.Kind == history.QueueRun:
			s.eraseInRun(found, r, budget)
		default:
			s.eraseSingle(found, r, budget)
		}
		return done
	})
	return done
}

// mustErase reports whether an entry has a message that is condemned, and spends the work for it.
func (s *Set) mustErase(e *Entry, budget *Budget) bool {
	const work = 8
	budget.Spend(1)
	condemned := !e.Erased && s.batch.Condemns(e.Subject, e.Seq)
	if condemned {
		budget.Spend(work)
	}
	return condemned
}

func (s *Set) eraseInRun(at history.Address, r *record.Reader, budget *Budget) {
	var left run
	changed := false
	for r.More() {
		e := readInRun(r)
		if !r.Damaged && s.mustErase(&e, budget) {
			s.letGo(at.Owner, &e)
			e.Subject, e.Erased, changed = "", true, true
		}
		left.add(&e)
	}
	if changed {
		s.batch.Put(at, &left)
	}
}

func (s *Set) eraseSingle(at history.Address, r *record.Reader, budget *Budget) {
	switch e := readEntry(r, 0); {
	case r.Damaged || !s.mustErase(&e, budget):
	case at.Kind == history.Scheduled:
		s.unschedule(at, &e, budget)
	default:
		e.Subject, e.Erased = "", true
		s.batch.Put(at, &e)
	}
}

func (s *Set) unschedule(at history.Address, e *Entry, budget *Budget) {
	s.schedule.waiting = s.schedule.waiting.minus(loadOf(e.Size))
	s.batch.Remove(at)
	s.batch.Unpin(e.Seq)
	for _, q := range s.index.match(e.Seq, e.Subject, e.Rank) {
		budget.Spend(1)
		if e.Seq > q.since {
			q.delayed = q.delayed.minus(loadOf(e.Size))
			s.touch(q)
		}
	}
}

// letGo ends an entry's hold on its message, and has the readers of its queue look for it.
func (s *Set) letGo(queueID uint64, e *Entry) {
	e.letGo(s.batch)
	note := func(queues []*queue) {
		for _, q := range queues {
			if q.id == queueID {
				q.erased++
				s.touch(q)
			}
		}
	}
	note(s.index.match(e.Seq, e.Subject, e.Rank))
	note(s.index.matchPrivate(e.Subject))
}

// HasErased reports whether some of the unread messages may have been erased since [Backlog.Sift] last looked.
func (b *Backlog) HasErased() bool {
	return slices.ContainsFunc(b.readers, func(r *reader) bool { return r.erased != r.queue.erased && r.unread().Count > 0 })
}

// ErasedReaders returns the most readers that one of its queues has, among those in which something was ever erased.
func (b *Backlog) ErasedReaders() (most int) {
	for _, r := range b.readers {
		if r.queue.erased == 0 {
			continue
		}
		n := 0
		for _, c := range r.queue.cohorts {
			n += len(c.readers)
		}
		most = max(most, n)
	}
	return most
}
