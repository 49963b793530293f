package history

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/subject"
)

// A Pause describes data that retention must leave alone for now, since the settings in force
// may not be those that it was kept under. The zero value is none.
type Pause struct {
	Head  uint64 // the newest seq
	Time  int64  // of the newest message or snapshot
	Bytes int64  // the size of history

	// ForPeer means that a cluster's only known member waits for the settings of a second.
	// Otherwise the data has come out of a backup.
	ForPeer bool
}

// PauseAll returns the pause for all that there is.
func (s *State) PauseAll() Pause {
	return Pause{Head: s.Head, Time: s.Time, Bytes: s.Bytes}
}

// HistoryPaused reports whether history still has messages that the pause covers.
func (s *State) HistoryPaused() bool {
	return s.Floor < s.Pause.Head
}

func (p *Pause) decode(r *record.Reader) error {
	p.Head, p.Time, p.Bytes = r.Uint(), r.Int(), r.Int()
	r.Flags(&p.ForPeer)
	return nil
}

// SetPause stores a pause. It stays out of the digest, since a node that was restored has one that its peers lack.
func (b *Batch) SetPause(p Pause) {
	b.durable = true
	b.state.Pause = p
	b.fail(b.batch.Set(pauseKey, record.AppendUints(b.scratch[:0], p.Head, uint64(p.Time), uint64(p.Bytes), record.Flags(p.ForPeer)), nil))
}

func (s *Store) markRestored() error {
	b := s.Begin()
	b.SetPause(s.state.PauseAll())
	_, err := b.Commit()
	return err
}

// OverCount reports whether any subject has more messages through a seq than its limit, of which zero is none.
func (s *Store) OverCount(through uint64, limit func(subject.Subject) uint64) (over bool, err error) {
	var after subject.Subject
	for done := false; !done && !over && err == nil; {
		var crowded []subject.Subject
		s.mu.RLock()
		after, done = s.subjects.Walk(subject.Set{"/**", "/$inbox/**"}, after, lockEffort, func(name subject.Subject, st *subjectState) bool {
			if keep := limit(name); keep != 0 && st.count > keep {
				crowded = append(crowded, name)
			}
			return true
		})
		s.mu.RUnlock()

		err = s.read(func(it *pebble.Iterator) error {
			for _, name := range crowded {
				keep, n := limit(name), uint64(0)
				it.SetBounds(indexKey(name, 0), indexKey(name, through+1))
				for it.First(); it.Valid() && n <= keep; it.Next() {
					n++
				}
				if over = n > keep; over || it.Error() != nil {
					break
				}
			}
			return it.Error()
		})
	}
	return over, err
}
