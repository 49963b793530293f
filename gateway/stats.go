package gateway

import (
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// Counters are what has happened on a node since its gateway opened. The transports add to them too.
// What all nodes apply is counted by the one that proposed it, so that the counters add up over a cluster.
type Counters struct {
	Standard, Guaranteed atomic.Uint64 // messages published
	Dropped              atomic.Uint64 // by consumers
	Delivered            atomic.Uint64
	FellBehind, Resyncs  atomic.Uint64
	Subscriptions        atomic.Int64
	Behind               atomic.Int64 // subscriptions that are now catching up after falling behind

	Commit, Delivery prometheus.Histogram

	mu       sync.Mutex
	ingested map[string]ingested // by bridge
}

type ingested struct {
	bridge             string
	published, skipped uint64
}

// Ingested returns how many records a bridge's source has published, and how many it has passed.
func (c *Counters) Ingested(bridge string) (published, skipped uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ingested[bridge].published, c.ingested[bridge].skipped
}

func (c *Counters) countApplied(g *group) {
	var standard, guaranteed uint64
	for _, it := range g.items {
		if it.Seq != 0 {
			guaranteed++
		} else if !it.quiet {
			standard++
		}
	}
	c.Standard.Add(standard)
	c.Guaranteed.Add(guaranteed)
	c.Dropped.Add(g.dropped)
	for _, more := range g.ingested {
		c.mu.Lock()
		sum := c.ingested[more.bridge]
		c.ingested[more.bridge] = ingested{more.bridge, sum.published + more.published, sum.skipped + more.skipped}
		c.mu.Unlock()
	}
}

// NewCounters returns them at zero.
func NewCounters() *Counters {
	c := &Counters{ingested: map[string]ingested{}}
	latency := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(50e-6, 2, 16)})
	}
	c.Commit = latency("tidegate_commit_seconds", "Time to apply a group of entries and make it durable.")
	c.Delivery = latency("tidegate_delivery_seconds", "Longest time in a sweep from a WebSocket's having something to send until its write.")
	return c
}

// Sizes are how much a node holds.
type Sizes struct {
	Seq                         uint64
	Snapshots                   int
	SnapshotBytes, HistoryBytes int64
	DiskBytes, FreeDiskBytes    int64
}

// Sizes returns them as they are now.
func (g *Gateway) Sizes() Sizes {
	disk := g.store.DiskBytes()
	g.mu.RLock()
	defer g.mu.RUnlock()
	return Sizes{
		Seq: g.state.Head, Snapshots: g.snapshots.Len(), SnapshotBytes: g.subjectMemory(), HistoryBytes: g.state.Bytes,
		DiskBytes: disk, FreeDiskBytes: g.freeDisk.Load(),
	}
}
