package queue

import (
	"slices"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// An index finds the queues that have readers. A list that it returns is valid until its next use.
type index struct {
	shared  subject.Index[*queue] // those that take publishes
	private subject.Index[*queue]
	matched []*queue // scratch space
}

func (x *index) partOf(q *queue) *subject.Index[*queue] {
	if q.private {
		return &x.private
	}
	return &x.shared
}

func (x *index) add(q *queue) {
	x.partOf(q).Add(q.selector.pattern, q)
}

func (x *index) remove(q *queue) {
	x.partOf(q).Remove(q.selector.pattern, q)
}

// find returns a shared queue with the given pattern that wanted accepts, or nil.
func (x *index) find(p subject.Pattern, wanted func(*queue) bool) *queue {
	queues := x.shared.Under(p)
	if i := slices.IndexFunc(queues, wanted); i >= 0 {
		return queues[i]
	}
	return nil
}

// match returns the shared queues that take a message.
func (x *index) match(seq uint64, name subject.Subject, rank message.Rank) []*queue {
	if x.shared.Empty() {
		return nil
	}
	x.matched = slices.DeleteFunc(x.shared.Match(x.matched[:0], name), func(q *queue) bool { return !q.takes(seq) || !q.selector.accepts(name, rank) })
	return x.matched
}

// matchPrivate returns the private queues whose pattern selects a subject.
func (x *index) matchPrivate(name subject.Subject) []*queue {
	x.matched = x.private.Match(x.matched[:0], name)
	return x.matched
}
