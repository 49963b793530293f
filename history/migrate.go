package history

import (
	"fmt"

	"github.com/tidegate/tidegate/internal/record"
)

// migrate brings a store to the current format, and marks it so that no older program opens it.
// The mark comes last, so a crash on the way only has the work done again.
func (s *Store) migrate() error {
	var format uint64
	err := get(s.db, formatKey, func(r *record.Reader) error {
		format = r.Uint()
		return nil
	})
	if err != nil || format == formatVersion {
		return err
	}
	if format == 1 {
		if err := s.indexRequests(); err != nil {
			return fmt.Errorf("upgrade from format 1: %w", err)
		}
	}
	b := s.Begin()
	b.durable = true
	b.set(formatKey, record.AppendUints(nil, formatVersion))
	_, err = b.Commit()
	return err
}
