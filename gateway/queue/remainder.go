package queue

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/internal/subject"
)

// A consumer that leaves a queue is still owed the delayed messages that were scheduled for it. It gets them
// through a copy of that queue, which takes nothing else. Consumers that leave together share the copy.

// A remainder is what makes a queue such a copy.
type remainder struct {
	until uint64      // the newest seq when it was made; zero for any other queue
	skip  subject.Set // what its consumers get from the queues that they have now
}

// takes reports whether a message that the selector accepts concerns q. One that is yet to be published has no seq.
func (q *queue) takes(seq uint64) bool {
	return q.until == 0 || q.since < seq && seq <= q.until
}

// open reports whether more can come to q.
func (q *queue) open() bool {
	return !q.private && (q.until == 0 || q.delayed.Count > 0)
}

// remainderOf returns the queue for what is scheduled for q, which may be q itself.
func (s *Set) remainderOf(q *queue, patterns subject.Set) *queue {
	skip := slices.DeleteFunc(slices.Clone(patterns), func(p subject.Pattern) bool { return !p.Overlaps(q.selector.pattern) })
	same := func(other *queue) bool { // two that begin at the same seq differ only in how many they have
		return other.until != 0 && other.since == q.since && other.delayed == q.delayed && other.selector.equal(&q.selector) && slices.Equal(other.skip, skip)
	}
	if same(q) {
		return q
	}
	if other := s.index.find(q.selector.pattern, same); other != nil {
		return other
	}
	until := cmp.Or(q.until, s.batch.State().Head)
	return s.newQueue(queue{selector: q.selector, since: q.since, delayed: q.delayed, remainder: remainder{until, skip}}, position{})
}

// owes reports whether a message that is scheduled will come to b.
func (b *Backlog) owes(e *Entry) bool {
	return slices.ContainsFunc(b.readers, func(r *reader) bool {
		return r.follows() && r.queue.takes(e.Seq) && r.queue.selector.matches(e.Subject, e.Rank)
	})
}
