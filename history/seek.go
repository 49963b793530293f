package history

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/subject"
)

// Last returns the seq after which the last n messages of the range begin. Its cost does
// not grow with the messages of other subjects that have come since.
func (s messageReader) Last(r Range, n int) (after uint64, err error) {
	after = r.Through
	names, merged := s.plan(&r, n)
	if !merged {
		found := false
		err = s.read(func(it *pebble.Iterator) (err error) {
			found, err = s.scanBack(it, r, n, &after)
			return err
		})
		names = nil
		if !found && err == nil {
			names = s.newestSubjects(r, n)
		}
	}
	if len(names) > 0 {
		err = s.read(func(it *pebble.Iterator) error {
			seqs, err := merge(it, r, names, n, true)
			if len(seqs) > 0 {
				after = seqs[0] - 1
			}
			return err
		})
	}
	if err != nil {
		return 0, fmt.Errorf("find the last messages: %w", err)
	}
	return after, nil
}

// scanBack moves after to before each of the last n messages, and reports whether one page was enough to be sure.
func (x *subjectIndex) scanBack(it *pebble.Iterator, r Range, n int, after *uint64) (done bool, _ error) {
	it.SetBounds(messageKey(r.After+1), messageKey(r.Through+1))
	scanned, compared := int64(0), 0
	for it.Last(); it.Valid() && n > 0; it.Prev() {
		m, err := messageAt(it)
		scanned += m.Size()
		compared += len(r.Patterns)
		if err != nil || scanned > pageScanBytes || compared > pageCompared {
			return false, err
		}
		if x.selects(&r, &m) {
			*after = m.Seq - 1
			n--
		}
	}
	return true, it.Error()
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
			if st.last > r.Through {
				names = append(names, name)
			} else if st.last > r.After {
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
