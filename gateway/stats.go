package gateway

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// Counters are what has happened on a node since its gateway opened. The transports add to them too.
type Counters struct {
	Standard, Guaranteed atomic.Uint64 // messages applied
	Delivered            atomic.Uint64
	FellBehind, Resyncs  atomic.Uint64
	Subscriptions        atomic.Int64
	Behind               atomic.Int64 // subscriptions that are now catching up after falling behind

	Commit, Delivery prometheus.Histogram
}

func (c *Counters) init() {
	latency := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(50e-6, 2, 16)})
	}
	c.Commit = latency("tidegate_commit_seconds", "Time to apply a group of entries and make it durable.")
	c.Delivery = latency("tidegate_delivery_seconds", "Longest time in a sweep from a WebSocket's having something to send until its write.")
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
