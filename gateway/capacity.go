package gateway

import (
	"cmp"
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
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
)

// capacity refuses publishes before the node runs out of disk or of memory for snapshots. It does
// so as they are accepted, since apply may not look at the machine that it runs on.
type capacity struct {
	config *config.Live
	store  *history.Store
	hub    *fanout.Hub
	log    *slog.Logger

	diskFull     atomic.Bool
	freeDisk     atomic.Int64
	subjectBytes atomic.Int64
	willBytes    atomic.Int64 // what pending wills may add to that
	storedKeys   atomic.Int64
	measuring    sync.Mutex // so that an older measure never overwrites a newer

	subjects, keys fair.Reserve
}

func newCapacity(cfg *config.Live, store *history.Store, hub *fanout.Hub, log *slog.Logger) *capacity {
	c := &capacity{config: cfg, store: store, hub: hub, log: log}
	c.measureSubjects()
	c.storedKeys.Store(int64(store.State().Keys))
	_, _ = c.watchDisk(context.Background(), 0) // its task acts on the same again
	return c
}

const diskInterval = 100 * time.Millisecond

var errDiskFull = errors.New("the disk is nearly full; free some space, and this node goes on")

// watchDisk is the step of a task.
func (c *capacity) watchDisk(context.Context, int64) (more bool, _ error) {
	wanted := int64(c.config.Load().Limits.FreeDiskBytes)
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
	if c.config.Load().Cluster.Enabled() && free < wanted/4 {
		return false, errDiskFull
	}
	return false, nil
}

// check returns an error if there is no room for e, and otherwise writes into it how many keys it may leave.
func (c *capacity) check(payer fair.Payer, e *entry.Publish) error {
	if err := cmp.Or(c.checkDisk(), c.checkSubjects(payer, e.Items, c.growth)); err != nil {
		return err
	}
	c.allowKeys(payer, e)
	return nil
}

// allowKeys lets e use the reserve of idempotency keys, if its payer may. The refusal
// is left to apply, since only that knows which keys are repeats and need no room.
func (c *capacity) allowKeys(payer fair.Payer, e *entry.Publish) {
	limit := int64(e.MaxKeys)
	stock := fair.Stock{Used: c.storedKeys.Load(), Limit: limit, Ceiling: limit + limit/8}
	if after := (fair.Stock{Used: stock.Used + int64(len(e.Items)), Limit: limit}); !after.Low() {
		return
	}
	var keys int64
	for i := range e.Items {
		if e.Items[i].Key != nil {
			keys++
		}
	}
	if keys > 0 && c.keys.Take(payer, keys, stock, stock.Used < limit) {
		e.MaxKeys = uint64(stock.Ceiling)
	}
}

// checkDisk returns an error if nothing more may be published.
func (c *capacity) checkDisk() error {
	if c.diskFull.Load() {
		return fault.Errorf(fault.StorageFull, "the server's disk is nearly full (limits.free_disk_bytes); retry when space has been freed")
	}
	return nil
}

// checkDiskForSessions is checkDisk for MQTT's sessions. They may use half of the reserve, since their clients free room by taking their messages.
func (c *capacity) checkDiskForSessions() error {
	if c.freeDisk.Load() < int64(c.config.Load().Limits.FreeDiskBytes)/2 {
		return c.checkDisk()
	}
	return nil
}

// What a subject takes beside its name and data.
const perSnapshot, perStub, perHistory = 300, 200, 200

// measureSubjects estimates what is kept for each subject: its snapshot or the stub of one, and its place in history.
func (c *capacity) measureSubjects() {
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

// checkSubjects refuses a new subject once those that exist have used up their memory, and a larger
// snapshot once they have grown by a quarter more. An eighth above that is in reserve.
func (c *capacity) checkSubjects(payer fair.Payer, items []entry.Item, growth func(*entry.Item) (bytes int64, isNew bool)) error {
	stock := c.subjectStock()
	used, limit := stock.Used, stock.Limit
	if !stock.Low() {
		return nil
	}
	var added int64
	first := -1 // for which there is no room
	for i := range items {
		bytes, isNew := growth(&items[i])
		added += bytes
		if first < 0 && bytes > 0 && (isNew && used >= limit || used-limit > limit/4) {
			first = i
		}
	}
	if added == 0 || c.subjects.Take(payer, added, stock, first < 0) || first < 0 {
		return nil
	}
	return fault.AtIndex(first, fault.Errorf(fault.StorageFull, "%s, so %q must wait; %s", subjectsFull, items[first].Message.Subject, subjectsRemedy))
}

// checkWatchers is checkSubjects for those that a subscription adds to /$watchers.
func (c *capacity) checkWatchers(payer fair.Payer, names []subject.Subject) error {
	stock := c.subjectStock()
	if len(names) == 0 || !stock.Low() {
		return nil
	}
	var added int64
	for _, name := range names {
		added += perSnapshot + perHistory + int64(len(name))
	}
	fits := stock.Used < stock.Limit
	if c.subjects.Take(payer, added, stock, fits) || fits {
		return nil
	}
	return fault.Errorf(fault.StorageFull, "%s, so a subscription that needs %q must wait; delete some, or raise that limit", subjectsFull, names[0])
}

// subjectsUsed returns what counts for limits.snapshot_bytes.
func (c *capacity) subjectsUsed() int64 {
	return c.subjectBytes.Load() + c.willBytes.Load()
}

func (c *capacity) subjectStock() fair.Stock {
	limit := int64(c.config.Load().Limits.SnapshotBytes)
	return fair.Stock{Used: c.subjectsUsed(), Limit: limit, Ceiling: limit + limit/4 + limit/8}
}

// growth estimates what an item adds to the memory of subjects.
func (c *capacity) growth(it *entry.Item) (bytes int64, isNew bool) {
	m := &it.Message
	if m.Subject.Reserved() && !grant.InInbox(m.Subject) { // the server's own
		return 0, false
	}
	bytes, isNew = c.subjectGrowth(m, it.Guaranteed)
	if m.SetsRetained() {
		copyBytes, copyIsNew := c.subjectGrowth(new(m.RetainedCopy()), false)
		bytes, isNew = bytes+copyBytes, isNew && bytes > 0 || copyIsNew
	}
	return bytes, isNew
}

func (c *capacity) subjectGrowth(m *message.Message, guaranteed bool) (bytes int64, isNew bool) {
	v, stays := c.hub.Snapshot(m.Subject), m.Retained && !m.Deleted
	switch {
	case v == nil || v.Expired():
		if stays {
			bytes += perSnapshot + int64(push.FrameSize(m))
		}
		if guaranteed && !c.store.Has(m.Subject) {
			bytes += perHistory
		}
		return bytes, true
	case m.Append:
		return int64(len(m.Data)), false
	case stays:
		data, _ := v.Data()
		return int64(max(len(m.Data)+m.MQTT.Fields().Size()-len(data)-v.MQTT().Size(), 0)), false
	default:
		return 0, false
	}
}
