package gateway

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/state"
)

// Counters are what has happened on a node since its gateway opened. The transports add to them too.
// What all nodes apply is counted by the one that proposed it, so that the counters add up over a cluster.
type Counters struct {
	fanout.Counters

	Standard, Guaranteed atomic.Uint64 // messages published
	Dropped              atomic.Uint64 // by consumers
	Delivered            atomic.Uint64

	Commit, Delivery prometheus.Histogram

	mu       sync.Mutex
	ingested map[string]ingested // by bridge
}

type ingested struct {
	published, skipped uint64
}

// Ingested returns how many records a bridge's source has published, and how many it has passed.
func (c *Counters) Ingested(bridge string) (published, skipped uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ingested[bridge].published, c.ingested[bridge].skipped
}

func (c *Counters) count(commit *state.Commit, took time.Duration) {
	c.Commit.Observe(took.Seconds())
	if commit.FromPeer {
		return
	}
	var standard, guaranteed uint64
	for i := range commit.Messages {
		if m := &commit.Messages[i]; m.Seq != 0 {
			guaranteed++
		} else if !m.Quiet && !m.Subject.IsRetained() {
			standard++
		}
	}
	c.Standard.Add(standard)
	c.Guaranteed.Add(guaranteed)
	for _, n := range commit.Consumers.Dropped {
		c.Dropped.Add(n)
	}
	for _, more := range commit.Ingested {
		c.mu.Lock()
		sum := c.ingested[more.Bridge]
		c.ingested[more.Bridge] = ingested{sum.published + more.Published, sum.skipped + more.Skipped}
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
	current := g.hub.State()
	return Sizes{
		Seq: current.Head, Snapshots: g.hub.SnapshotSizes().Snapshots, SnapshotBytes: g.capacity.subjectsUsed(), HistoryBytes: current.Bytes,
		DiskBytes: g.store.DiskBytes(), FreeDiskBytes: g.capacity.freeDisk.Load(),
	}
}
