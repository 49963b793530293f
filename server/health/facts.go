package health

import (
	"time"

	"github.com/tidegate/tidegate/gateway/cluster"
	"github.com/tidegate/tidegate/internal/wire"
)

// Facts are what a node can tell at once, without its consumers. Times are in milliseconds since 1970.
type Facts struct {
	Now     int64
	Address string
	State   wire.NodeState
	Waiting string // why it has not joined its cluster, if it knows

	Disk        *wire.Disk // nil if the system does not tell
	Certificate *Certificate
	Reload      Reload

	// A node that is not ready has none of these.
	Limits          []wire.Stock
	Applying        time.Duration // how long the store has been at its present write
	TenantRefusals  uint64        // since the node joined
	Sources         []Source
	RightsDown      bool
	RetentionPaused bool

	Members []wire.Node     // nil on a single node
	Quorum  *cluster.Quorum // nil if no leader has answered lately
}

// The settings that [Facts.Limits] may name.
const (
	SubjectsLimit    = "limits.snapshot_bytes"
	KeysLimit        = "history.idempotency_bytes"
	DelayedLimit     = "history.max_bytes"
	ConnectionsLimit = "limits.connections"
)

// A Certificate is the one that the node serves.
type Certificate struct {
	From, Until int64
	SelfSigned  bool
}

// A Reload is the last attempt to reload the settings. It is zero if there has been none.
type Reload struct {
	Time         int64
	Error        string
	NeedsRestart []string // the settings that have changed in the file, and not in the node
}

// A Source is a bridge that reads, as this node runs it.
type Source struct {
	Name    string
	Failing bool
	Error   string
	Skipped uint64 // on this node, since it joined
}

// How long a finding about something that happens outlasts the last time that it did.
const (
	refusalsLast = time.Minute
	lossesLast   = 5 * time.Minute
)

// A burst is the recent growth of a counter.
type burst struct {
	total       uint64 // as last seen
	count       uint64 // zero if there is no burst
	first, last int64
}

// after returns b once the counter has been seen at total. A counter that has gone down has not grown.
func (b burst) after(total uint64, now int64, lasts time.Duration) burst {
	if b.count > 0 && elapsed(b.last, now) >= lasts {
		b = burst{total: b.total}
	}
	if total > b.total {
		if b.count == 0 {
			b.first = now
		}
		b.count, b.last = b.count+total-b.total, now
	}
	b.total = total
	return b
}

func elapsed(from, to int64) time.Duration {
	return time.Duration(to-from) * time.Millisecond
}

// A past is what has lately happened to a node's counters.
type past struct {
	tenantRefusals burst
	skipped        map[string]burst // by bridge
}

func (p past) after(f *Facts) past {
	next := past{tenantRefusals: p.tenantRefusals.after(f.TenantRefusals, f.Now, refusalsLast), skipped: map[string]burst{}}
	for _, s := range f.Sources {
		next.skipped[s.Name] = p.skipped[s.Name].after(s.Skipped, f.Now, lossesLast)
	}
	return next
}
