package history

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/subject"
)

// A Tally counts the messages of a range in steps, without reading them. Its cost grows with the subjects,
// and with the messages only of those that have holes. Expired messages count until they are trimmed.
type Tally struct {
	Range Range
	Total int // so far

	visited subject.Subject
	walked  bool
	partial []partialSubject
}

// A partialSubject has messages outside a tally's range too, so the index on disk must be asked.
type partialSubject struct {
	Span
	holes bool
}

// Done reports whether the total is whole.
func (t *Tally) Done() bool {
	return t.walked && len(t.partial) == 0
}

// Count takes one step of t.
func (s messageReader) Count(t *Tally) error {
	if len(t.partial) == 0 {
		s.countInMemory(t)
		return nil
	}
	if err := s.read(t.countOnDisk); err != nil {
		return fmt.Errorf("count history after %d: %w", t.Range.After, err)
	}
	return nil
}

func (x *subjectIndex) countInMemory(t *Tally) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	r := t.Range
	t.visited, t.walked = x.subjects.Walk(r.Patterns, t.visited, lockEffort, func(name subject.Subject, st *subjectState) bool {
		switch {
		case st.count == 0 || st.last <= r.After || st.first > r.Through:
		case (st.first > r.After || x.floor >= r.After) && st.last <= r.Through:
			t.Total += int(st.count)
		default:
			t.partial = append(t.partial, partialSubject{Span{name, max(r.After, st.first-1)}, st.holes != nil})
		}
		return true
	})
}

func (t *Tally) countOnDisk(it *pebble.Iterator) error {
	const maxPostings = 16 << 10
	for effort := maxPostings; len(t.partial) > 0 && effort > 0; t.partial = t.partial[1:] {
		p := &t.partial[0]
		it.SetBounds(indexKey(p.Subject, p.After+1), indexKey(p.Subject, t.Range.Through+1))
		if p.holes {
			for it.First(); it.Valid(); it.Next() {
				t.Total++
				effort--
				p.After = seqOf(it.Key())
				if effort <= 0 && p.After < t.Range.Through {
					return nil
				}
			}
		} else {
			n, err := countByOrdinals(it, p.Subject)
			if err != nil {
				return err
			}
			t.Total += n
		}
		if err := it.Error(); err != nil {
			return err
		}
	}
	return nil
}

// countByOrdinals returns how many postings are within the iterator's bounds, if none between them is missing.
func countByOrdinals(it *pebble.Iterator, name subject.Subject) (int, error) {
	if !it.First() {
		return 0, it.Error()
	}
	first, err := postingAt(it, name)
	if err != nil {
		return 0, err
	}
	if !it.Last() {
		return 0, it.Error()
	}
	last, err := postingAt(it, name)
	return int(last.ordinal - first.ordinal + 1), err
}
