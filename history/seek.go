package history

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/subject"
)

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
