package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
)

// A node refuses publishes before it runs out of disk or of memory for snapshots. It does
// so as it accepts them, since apply may not look at the machine that it runs on.

const diskInterval = 100 * time.Millisecond

var errDiskFull = errors.New("the disk is nearly full; free some space, and this node goes on")

// A Shortage is a set of the things that a node can run out of. Sources store these numbers.
type Shortage uint64

// The shortages.
const (
	ShortOfDisk Shortage = 1 << iota
	ShortOfSubjects
	ShortOfKeys
)

// A FullError is a [protocol.StorageFull] that says what has run out.
type FullError struct {
	Shortage Shortage
	cause    error
}

func (e *FullError) Error() string { return e.cause.Error() }
func (e *FullError) Unwrap() error { return e.cause }

// Lacks returns the first of the given shortages that holds now, or nil if none does.
func (g *Gateway) Lacks(among Shortage) *FullError {
	if err := g.checkDisk(); among&ShortOfDisk != 0 && err != nil {
		return &FullError{ShortOfDisk, err}
	}
	if among&ShortOfSubjects != 0 && g.snapshotBytes.Load() >= int64(g.config.Limits.SnapshotBytes) {
		return &FullError{ShortOfSubjects, protocol.Errorf(protocol.StorageFull,
			"the server's subjects have used up their memory (limits.snapshot_bytes); delete some, or set a snapshot_ttl or a shorter history.max_age")}
	}
	if most := g.newPublish(nil).MaxKeys; among&ShortOfKeys != 0 && g.currentState().Keys >= most {
		return &FullError{ShortOfKeys, protocol.Errorf(protocol.StorageFull,
			"the server holds its limit of %d idempotency keys; wait until some have expired, or raise history.idempotency_bytes", most)}
	}
	return nil
}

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

// subjectMemory estimates what is kept for each subject: its snapshot, and its place in history. The caller holds mu.
func (g *Gateway) subjectMemory() int64 {
	const perSnapshot, perHistory = 300, 200
	return g.snapshots.Bytes() + perSnapshot*int64(g.snapshots.Len()) + perHistory*int64(g.store.Subjects())
}

// checkSubjects refuses a new subject once those that exist have used up their memory.
// Their snapshots may still grow, by a quarter in all.
func (g *Gateway) checkSubjects(items []entry.Item) error {
	limit := int64(g.config.Limits.SnapshotBytes)
	used := g.snapshotBytes.Load()
	if used < limit {
		return nil
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	for i := range items {
		m := &items[i].Message
		var grows bool
		switch v, stays := g.snapshots.Get(m.Subject), m.Retained && !m.Deleted; {
		case m.Subject.Reserved() && !grant.InInbox(m.Subject): // the server's own
		case v == nil:
			grows = stays || items[i].Guaranteed && !g.store.Has(m.Subject)
		case stays && used-limit > limit/4:
			data, _ := v.Data()
			grows = len(m.Data) > len(data)
		}
		if grows {
			return protocol.AtIndex(i, protocol.Errorf(protocol.StorageFull,
				"the server's subjects have used up their memory (limits.snapshot_bytes), so %q must wait; delete some, or set a snapshot_ttl or a shorter history.max_age", m.Subject))
		}
	}
	return nil
}
