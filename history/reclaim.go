package history

import "context"

// Reclaim compacts the store if most of its tables' bytes are deleted data, given the
// logical bytes that are still wanted. Pebble compacts only under the pressure of new
// writes, so without this a server that went quiet would never give its space back.
// A compaction that fails is logged and left for the next call, unless it has met damage.
func (s *Store) Reclaim(ctx context.Context, wanted int64) error {
	const slack = 1 << 20
	if s.db.Metrics().Total().TablesSize <= 2*wanted+slack {
		return nil
	}
	_ = s.db.Compact(ctx, []byte{0}, []byte{0xff}, false) // Pebble reports a failure to its listener too
	return s.orDamage(ctx.Err())
}
