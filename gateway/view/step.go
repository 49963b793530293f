package view

import (
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// A step takes a viewer from one result to another.
type step struct {
	from, to *outline
	messages []*push.Encoded // the rows that the viewer lacks, in order
	result   push.Result
	bytes    int64 // of the messages
}

// stepBetween returns the step for a viewer that has some rows, or with nil has none.
func stepBetween(from *outline, to *result) *step {
	s := &step{from: from, to: to.outline, result: push.Result{Total: to.total}}
	if from == nil {
		s.messages, s.bytes = to.rows, to.bytes
		s.take(push.NewRows, len(to.rows))
		return s
	}
	held := make(map[uint64]int, len(from.prints))
	for i, fingerprint := range from.prints {
		held[fingerprint] = i
	}
	for i, fingerprint := range to.prints {
		index, has := held[fingerprint]
		if !has {
			index = push.NewRows
			s.messages = append(s.messages, to.rows[i])
			s.bytes += int64(to.rows[i].Size())
		}
		s.take(index, 1)
	}
	return s
}

// take adds rows to the result, in the last run if they continue it.
func (s *step) take(from, count int) {
	last := len(s.result.Rows) - 1
	switch {
	case count == 0:
	case last >= 0 && from == following(s.result.Rows[last]):
		s.result.Rows[last].Count += count
	default:
		s.result.Rows = append(s.result.Rows, push.Run{From: from, Count: count})
	}
}

// following returns where the row that would continue a run comes from.
func following(r push.Run) int {
	if r.From == push.NewRows {
		return push.NewRows
	}
	return r.From + r.Count
}

// patch shortens the messages whose subjects are among the rows that the viewer has.
func (s *step) patch(held []*push.Encoded) {
	if len(s.messages) == 0 {
		return
	}
	changed := make(map[subject.Subject]int, len(s.messages))
	for i, m := range s.messages {
		changed[m.Subject] = i
	}
	for _, base := range held {
		i, ok := changed[base.Subject]
		if !ok {
			continue
		}
		if patched := s.messages[i].Patch(base); patched != nil {
			s.bytes += int64(patched.Size() - s.messages[i].Size())
			s.messages[i] = patched
		}
	}
}
