package queue

import (
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/message"
)

// Audience returns a bound on how many readers [Set.Recipients] looks at.
func (s *Set) Audience(m *message.Message) (n int) {
	for _, q := range s.index.match(m.Seq, m.Subject, m.Rank) {
		for _, c := range q.cohorts {
			n += len(c.readers)
		}
	}
	return n + len(s.index.matchPrivate(m.Subject))
}

// Recipients visits the consumers whose backlog has or had a message, among those that still read that queue.
// Turn is that at which it joined the shared queues, if it has. Of the message, the data is not needed.
func (s *Set) Recipients(records history.Records, m *message.Message, turn uint64, visit func(consumer uint64, unread bool)) {
	scheduled := turn == 0 && IsScheduled(records, m)
	for _, q := range s.index.match(m.Seq, m.Subject, m.Rank) {
		for _, c := range q.cohorts {
			for _, r := range c.readers {
				if scheduled && r.follows() || r.since < turn && turn <= r.last().turn {
					visit(r.backlog.Owner, scheduled || turn > r.floor().turn)
				}
			}
		}
	}
	for _, q := range s.index.matchPrivate(m.Subject) {
		if _, found := q.find(records, m.Seq); found {
			r := q.cohorts[0].readers[0]
			visit(r.backlog.Owner, m.Seq > r.floor().turn)
		}
	}
}
