package history

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// Last returns the seq after which the last n messages of the range begin. Its cost does
// not grow with the messages of other subjects that have come since.
func (s messageReader) Last(r Range, n int) (after uint64, err error) {
	seqs, err := s.lastSeqs(r, n)
	if len(seqs) == 0 {
		return r.Through, err
	}
	return seqs[0] - 1, nil
}

// ReadBack visits the last n messages of the range, newest first, until visit returns false. It returns
// the Through of what is left to read. A message is valid only during its visit.
func (s messageReader) ReadBack(r Range, n int, visit func(*message.Message) bool) (through uint64, err error) {
	seqs, err := s.lastSeqs(r, n)
	if err != nil || len(seqs) == 0 {
		return r.After, err
	}
	through = r.After
	if len(seqs) == n {
		through = seqs[0] - 1
	}
	err = s.read(func(it *pebble.Iterator) error {
		for _, seq := range slices.Backward(seqs) {
			it.SetBounds(messageKey(seq), messageKey(seq+1))
			if !it.First() { // it has just been trimmed
				if err := it.Error(); err != nil {
					return err
				}
				continue
			}
			m, err := messageAt(it)
			if err != nil {
				return err
			}
			if s.selects(&r, &m) && !visit(&m) {
				through = seq - 1
				break
			}
		}
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("read history back from %d: %w", r.Through, err)
	}
	return through, nil
}

// lastSeqs returns those of the last n messages of the range, in order.
func (s messageReader) lastSeqs(r Range, n int) (seqs []uint64, err error) {
	names, merged := s.planBack(&r, n)
	if !merged {
		found := false
		err = s.read(func(it *pebble.Iterator) (err error) {
			seqs, found, err = s.scanBack(it, r, n)
			return err
		})
		names = nil
		if !found && err == nil {
			names = s.newestSubjects(r, n)
		}
	}
	if len(names) > 0 {
		err = s.read(func(it *pebble.Iterator) (err error) {
			seqs, err = merge(it, r, names, n, true)
			return err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("find the last messages: %w", err)
	}
	return seqs, nil
}

// planBack is plan for the end of a range. One subject always takes its index: however much of
// history it fills, any number of other messages may lie just there.
func (x *subjectIndex) planBack(r *Range, n int) (names []subject.Subject, merged bool) {
	if len(r.Patterns) != 1 || !r.Patterns.Exact() {
		return x.plan(r, n)
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	st, ok := x.subjects.Get(subject.Subject(r.Patterns[0]))
	if !ok || st.count == 0 {
		return nil, true
	}
	r.After = max(r.After, x.floor, st.first-1)
	if r.After >= r.Through {
		return nil, true
	}
	return []subject.Subject{st.name}, true
}

// scanBack returns the seqs of the last n messages, in order, if one page is enough to be sure of them.
func (x *subjectIndex) scanBack(it *pebble.Iterator, r Range, n int) (seqs []uint64, found bool, _ error) {
	it.SetBounds(messageKey(r.After+1), messageKey(r.Through+1))
	scanned, compared := int64(0), 0
	for it.Last(); it.Valid() && len(seqs) < n; it.Prev() {
		m, err := messageAt(it)
		scanned += m.Size()
		compared += len(r.Patterns)
		if err != nil || scanned > pageScanBytes || compared > pageCompared {
			return nil, false, err
		}
		if x.selects(&r, &m) {
			seqs = append(seqs, m.Seq)
		}
	}
	slices.Reverse(seqs)
	return seqs, true, it.Error()
}

// newestSubjects returns subjects among which the last n messages of the range must lie:
// the n that were published to last, and any that have been since the range's end.
func (x *subjectIndex) newestSubjects(r Range, n int) (names []subject.Subject) {
	var newest []subjectState
	prune := func() {
		slices.SortFunc(newest, func(a, b subjectState) int { return cmp.Compare(b.last, a.last) })
		if len(newest) >= n {
			newest, r.After = newest[:n], newest[n-1].last
		}
	}
	var after subject.Subject
	for done := false; !done; {
		x.mu.RLock()
		after, done = x.subjects.Walk(r.Patterns, after, lockEffort, func(name subject.Subject, st *subjectState) bool {
			switch {
			case st.first > r.Through:
			case st.last > r.Through:
				names = append(names, name)
			case st.last > r.After:
				newest = append(newest, *st)
			}
			return true
		})
		x.mu.RUnlock()
		if done || len(newest) >= 2*n {
			prune()
		}
	}
	for _, st := range newest {
		names = append(names, st.name)
	}
	return names
}

// Since returns the seq after which the messages of the range are no older than the given time.
func (s messageReader) Since(r Range, time int64) (after uint64, err error) {
	err = s.read(func(it *pebble.Iterator) error {
		// All through r.After are too old, and none past r.Through is.
		for r.After < r.Through {
			middle := r.After + (r.Through-r.After+1)/2
			it.SetBounds(messageKey(middle), messageKey(r.Through+1))
			if it.First() {
				m, err := messageAt(it)
				if err != nil {
					return err
				}
				if m.Time < time {
					r.After = m.Seq
					continue
				}
			} else if err := it.Error(); err != nil {
				return err
			}
			r.Through = middle - 1
		}
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("find the messages since %d: %w", time, err)
	}
	return r.After, nil
}

// OverCount reports whether any subject has more messages through a seq than its limit, of which zero is none.
func (s messageReader) OverCount(through uint64, limit func(subject.Subject) uint64) (over bool, err error) {
	var after subject.Subject
	for done := false; !done && !over && err == nil; {
		var candidates []subject.Subject
		s.mu.RLock()
		after, done = s.subjects.Walk(subject.Set{"/**", "/$inbox/**"}, after, lockEffort, func(name subject.Subject, st *subjectState) bool {
			keep := limit(name)
			if keep != 0 && st.count > keep {
				candidates = append(candidates, name)
			}
			return true
		})
		s.mu.RUnlock()

		err = s.read(func(it *pebble.Iterator) error {
			for _, name := range candidates {
				keep, n := limit(name), uint64(0)
				it.SetBounds(indexKey(name, 0), indexKey(name, through+1))
				for it.First(); it.Valid() && n <= keep; it.Next() {
					n++
				}
				over = n > keep
				if over || it.Error() != nil {
					break
				}
			}
			return it.Error()
		})
	}
	return over, err
}
