package history

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Posting is what the index by subject knows of a message.
type Posting struct {
	Subject   subject.Subject
	Seq       uint64
	Time      int64
	Size      int64
	Publisher uint64

	ordinal uint64 // counts the subject's messages, so that two postings give their number
}

func postingOf(m *message.Message) Posting {
	return Posting{Subject: m.Subject, Seq: m.Seq, Time: m.Time, Size: m.Size(), Publisher: m.Publisher}
}

// A Span is the messages of one subject past a seq.
type Span struct {
	Subject subject.Subject
	After   uint64
}

// Postings visits those of each span, oldest first. When visit returns false, it goes on with the next span.
func (s messageReader) Postings(spans []Span, visit func(span int, p Posting) bool) error {
	err := s.read(func(it *pebble.Iterator) error {
		for i, span := range spans {
			it.SetBounds(indexKey(span.Subject, span.After+1), indexKey(span.Subject, maxSeq))
			for it.First(); it.Valid(); it.Next() {
				p, err := postingAt(it, span.Subject)
				if err != nil {
					return err
				}
				if !visit(i, p) {
					break
				}
			}
			if err := it.Error(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the index: %w", err)
	}
	return nil
}

// Spans looks at the next few subjects after the given one, and returns all of history for those that set selects.
// Pass last back in to go on.
func (x *subjectIndex) Spans(set subject.Set, after subject.Subject) (spans []Span, last subject.Subject, done bool) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	last, done = x.subjects.Walk(set, after, lockEffort, func(name subject.Subject, st *subjectState) bool {
		if st.count > 0 {
			spans = append(spans, Span{name, st.first - 1})
		}
		return true
	})
	return spans, last, done
}
