package retention

import (
	"context"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
)

// reclaimer gives the disk space of deleted data back, using at most a tenth of the time.
type reclaimer struct {
	node *Node
	due  int64
}

func (r *reclaimer) step(ctx context.Context, now int64) (more bool, err error) {
	n := r.node
	if now < r.due {
		return false, nil
	}
	state := n.Hub.State()
	wanted := state.Bytes + int64(state.Keys)*history.KeyBytes + n.Hub.SnapshotSizes().DiskBytes
	const recordBytes = 128 // a pending message may have a record of its own
	count, consumers := n.Dispatcher.Totals()
	err = n.Store.Reclaim(ctx, wanted+consumers.Bytes+recordBytes*(int64(count)+int64(consumers.Pending+consumers.InFlight)))
	r.due = now + 10*(clock.Millis()-now)
	return false, err
}
