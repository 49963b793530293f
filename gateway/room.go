package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/protocol"
)

// A node refuses publishes before it runs out of disk or of memory for snapshots. It does
// so as it accepts them, since apply may not look at the machine that it runs on.

const diskInterval = 100 * time.Millisecond

var errDiskFull = errors.New("the disk is nearly full; free some space, and this node goes on")

// watchDisk is a chore.
func (g *Gateway) watchDisk(context.Context, int64) (more bool, _ error) {
	wanted := int64(g.config.Limits.FreeDiskBytes)
	free, known := g.store.Free(wanted)
	if !known {
		return false, nil
	}
	g.freeDisk.Store(free)
	switch full := free < wanted; {
	case g.diskFull.Swap(full) == full:
	case full:
		g.log.Error("the disk is nearly full, so publishes are refused; free some space or lower history.max_bytes", "free_bytes", free)
	default:
		g.log.Info("the disk has room again, so publishes are taken", "free_bytes", free)
	}
	// A cluster's node must apply what the others accept, and would die at the first write that fails.
	if g.config.Cluster.Enabled() && free < wanted/4 {
		return false, errDiskFull
	}
	return false, nil
}

// checkDisk returns an error if nothing more may be published.
func (g *Gateway) checkDisk() error {
	if g.diskFull.Load() {
		return protocol.Errorf(protocol.StorageFull, "the server's disk is nearly full (limits.free_disk_bytes); retry when space has been freed")
	}
	return nil
}

// snapshotMemory estimates what the snapshots take. The caller holds mu.
func (g *Gateway) snapshotMemory() int64 {
	const perSubject = 400 // its version, its name, and its places in the tables of the snapshots and of history
	return g.snapshots.Bytes() + perSubject*int64(g.snapshots.Len())
}

// checkSnapshots refuses a new subject once the snapshots have used up their memory. Those
// that exist may still grow, by a quarter in all.
func (g *Gateway) checkSnapshots(items []entry.Item) error {
	limit := int64(g.config.Limits.SnapshotBytes)
	used := g.snapshotBytes.Load()
	if used < limit {
		return nil
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	for i := range items {
		m := &items[i].Message
		if !m.Retained || m.Deleted || m.Subject.Reserved() {
			continue
		}
		if v := g.snapshots.Get(m.Subject); v == nil || used-limit > limit/4 && len(m.Data) > v.Size() {
			return protocol.AtIndex(i, protocol.Errorf(protocol.StorageFull,
				`the snapshots have used up their memory (limits.snapshot_bytes); delete some, set a snapshot_ttl, or publish %q with "retained":false`, m.Subject))
		}
	}
	return nil
}
