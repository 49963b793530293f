package history

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// Last returns the seq after which the last n messages of the range begin.
func (s *Store) Last(r Range, n int) (after uint64, err error) {
	after = r.Through
	names, merged := s.plan(&r, n)
	if merged && len(names) == 0 {
		return after, nil
	}
	err = s.read(func(it *pebble.Iterator) error {
		if merged {
			seqs, err := merge(it, r, names, n, true)
			if len(seqs) > 0 {
				after = seqs[0] - 1
			}
			return err
		}
		it.SetBounds(messageKey(r.After+1), messageKey(r.Through+1))
		for it.Last(); it.Valid() && n > 0; it.Prev() {
			m, err := messageAt(it)
			if err != nil {
				return err
			}
			if r.Patterns.Match(m.Subject) {
				after = m.Seq - 1
				n--
			}
		}
		return it.Error()
	})
	if err != nil {
		return 0, fmt.Errorf("find the last messages: %w", err)
	}
	return after, nil
}

// Since returns the seq after which the messages of the range are no older than the given time.
func (s *Store) Since(r Range, time int64) (after uint64, err error) {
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
