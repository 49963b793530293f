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
	err = n.Store.Reclaim(ctx, state.Bytes+state.KeptBytes+int64(state.Keys)*history.KeyBytes+n.Hub.SnapshotSizes().DiskBytes+n.summary().RecordBytes)
	r.due = now + 10*(clock.Millis()-now)
	return false, err
}
