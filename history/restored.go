package history

import "github.com/tidegate/tidegate/internal/record"

// Restored describes what came out of a backup, while retention must leave that alone.
// The zero value is nothing.
type Restored struct {
	Head  uint64 // the newest seq
	Time  int64  // of the newest message or snapshot
	Bytes int64  // the size of history
}

func (r Restored) appendTo(dst []byte) []byte {
	return record.AppendUints(dst, r.Head, uint64(r.Time), uint64(r.Bytes))
}

func (r *Restored) decode(from *record.Reader) error {
	r.Head, r.Time, r.Bytes = from.Uint(), from.Int(), from.Int()
	return nil
}

// SetRestored stores what retention must leave alone.
func (b *Batch) SetRestored(r Restored) {
	b.durable = true
	b.state.Restored = r
	b.set(restoredKey, r.appendTo(b.scratch[:0]))
}

// markRestored has retention leave alone all that the store holds now.
func (s *Store) markRestored() error {
	b := s.Begin()
	b.SetRestored(Restored{Head: s.state.Head, Time: s.state.Time, Bytes: s.state.Bytes})
	_, err := b.Commit()
	return err
}
