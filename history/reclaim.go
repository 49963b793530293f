package history

import (
	"context"
	"fmt"
)

// Reclaim compacts the store if most of its tables' bytes are deleted data, given the
// logical bytes that are still wanted. Pebble compacts only under the pressure of new
// writes, so without this a server that went quiet would never give its space back.
func (s *Store) Reclaim(ctx context.Context, wanted int64) error {
	const slack = 1 << 20
	if s.db.Metrics().Total().TablesSize <= 2*wanted+slack {
		return nil
	}
	if err := s.db.Compact(ctx, []byte{0}, []byte{0xff}, false); err != nil {
		return fmt.Errorf("compact the store: %w", err)
	}
	return nil
}
