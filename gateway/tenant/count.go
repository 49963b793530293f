package tenant

import (
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/subject"
)

// A count is how far the table has read the history that was there at the start. It goes by subject, and then by seq.
type count struct {
	patterns subject.Set
	head     uint64 // later messages come with the commits

	at   history.Span // all through this message is counted
	more bool         // at's subject may have more
	done bool

	walk   SnapshotWalk // nil unless there are snapshots to count too
	walked subject.Subject
}

func (c *count) finished() bool {
	return c.done && c.walk == nil
}

func newCount(budgets policy.Budgets, head uint64) count {
	var patterns []subject.Pattern
	for _, b := range budgets {
		patterns = append(patterns, b.Pattern)
	}
	return count{patterns: subject.NewSet(patterns...), head: head, done: len(budgets) == 0 || head == 0}
}

// covers reports whether the table has been told of a message.
func (c *count) covers(p history.Posting) bool {
	return c.done || p.Seq > c.head || p.Subject < c.at.Subject || p.Subject == c.at.Subject && (!c.more || p.Seq <= c.at.After)
}

// Counted reports whether the table knows all of history. Until then its figures are too low.
func (t *Table) Counted() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count.finished()
}

// countStep is how many messages one step reads, in a few milliseconds.
const countStep = 8192

// Count reads some more of the store's index. One goroutine at a time calls it, while nothing is being applied.
func (t *Table) Count() error {
	c := t.count
	if c.walk != nil {
		t.countSnapshots()
		return nil
	}
	if c.done {
		return nil
	}
	spans := []history.Span{c.at}
	if !c.more {
		spans, c.at.Subject, c.done = t.store.Spans(c.patterns, c.at.Subject)
	}
	c.more = false
	var found []history.Posting
	err := t.store.Postings(spans, func(_ int, p history.Posting) bool {
		if c.more || p.Seq > c.head {
			return false
		}
		found = append(found, p)
		if len(found) == countStep {
			c.at, c.more, c.done = history.Span{Subject: p.Subject, After: p.Seq}, true, false
		}
		return true
	})
	if err != nil {
		return err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	var s *usedSubject
	for _, p := range found {
		if s == nil || s.name != p.Subject {
			s = t.subject(t.tenant(Of(t.budgets, p.Subject)), p.Subject)
		}
		t.add(s, p)
	}
	t.count = c
	return nil
}
