package gateway

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
)

// capacity refuses publishes before the node runs out of disk or of memory for snapshots. It does
// so as they are accepted, since apply may not look at the machine that it runs on.
type capacity struct {
	config *config.Config
	store  *history.Store
	hub    *fanout.Hub
	log    *slog.Logger

	diskFull     atomic.Bool
	freeDisk     atomic.Int64
	subjectBytes atomic.Int64
	measuring    sync.Mutex // so that an older measure never overwrites a newer
}

func newCapacity(cfg *config.Config, store *history.Store, hub *fanout.Hub, log *slog.Logger) *capacity {
	c := &capacity{config: cfg, store: store, hub: hub, log: log}
	c.measureSubjects()
	_, _ = c.watchDisk(context.Background(), 0) // its task acts on the same again
	return c
}

const diskInterval = 100 * time.Millisecond

var errDiskFull = errors.New("the disk is nearly full; free some space, and this node goes on")

// watchDisk is the step of a task.
func (c *capacity) watchDisk(context.Context, int64) (more bool, _ error) {
	wanted := int64(c.config.Limits.FreeDiskBytes)
	free, known := c.store.Free(wanted)
	if !known {
		return false, nil
	}
	c.freeDisk.Store(free)
	switch full := free < wanted; {
	case c.diskFull.Swap(full) == full:
	case full:
		c.log.Error("the disk is nearly full, so publishes are refused; free some space or lower history.max_bytes", "free_bytes", free)
	default:
		c.log.Info("the disk has room again, so publishes are taken", "free_bytes", free)
	}
	// A cluster's node must apply what the others accept, and would die at the first write that fails.
	if c.config.Cluster.Enabled() && free < wanted/4 {
		return false, errDiskFull
	}
	return false, nil
}

// checkDisk returns an error if nothing more may be published.
func (c *capacity) checkDisk() error {
	if c.diskFull.Load() {
		return fault.Errorf(fault.StorageFull, "the server's disk is nearly full (limits.free_disk_bytes); retry when space has been freed")
	}
	return nil
}

// measureSubjects estimates what is kept for each subject: its snapshot or the stub of one, and its place in history.
func (c *capacity) measureSubjects() {
	const perSnapshot, perStub, perHistory = 300, 200, 200
	c.measuring.Lock()
	defer c.measuring.Unlock()
	sizes := c.hub.SnapshotSizes()
	c.subjectBytes.Store(sizes.Bytes + perSnapshot*int64(sizes.Snapshots) + perStub*int64(sizes.Released) + perHistory*int64(c.store.Subjects()))
}

const (
	subjectsFull   = "the server's subjects have used up their memory (limits.snapshot_bytes)"
	subjectsRemedy = "delete some, or set a snapshot_ttl or a shorter history.max_age. " +
		"A message that needs no snapshot takes less with retained: false, and nothing if it also has qos: standard"
)

// checkSubjects refuses a new subject once those that exist have used up their memory.
// Their snapshots may still grow, by a quarter in all.
func (c *capacity) checkSubjects(items []entry.Item) error {
	limit := int64(c.config.Limits.SnapshotBytes)
	used := c.subjectBytes.Load()
	if used < limit {
		return nil
	}
	for i := range items {
		m := &items[i].Message
		var grows bool
		switch v, stays := c.hub.Snapshot(m.Subject), m.Retained && !m.Deleted; {
		case m.Subject.Reserved() && !grant.InInbox(m.Subject): // the server's own
		case v == nil || v.Expired():
			grows = stays || items[i].Guaranteed && !c.store.Has(m.Subject)
		case stays && used-limit > limit/4:
			data, _ := v.Data()
			grows = len(m.Data) > len(data)
		}
		if grows {
			return fault.AtIndex(i, fault.Errorf(fault.StorageFull, "%s, so %q must wait; %s", subjectsFull, m.Subject, subjectsRemedy))
		}
	}
	return nil
}
