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
	Provider    Provider

	// A node that is not ready has none of these.
	Limits          []wire.Stock
	Applying        time.Duration     // how long the store has been at its present write
	TenantRefusals  uint64            // since the node joined
	Shortages       map[string]uint64 // likewise, the times that a limit has turned a caller away, by its setting
	Sources         []Source
	RightsDown      bool
	RetentionPaused bool

	Members   []wire.Node     // nil on a single node
	HasVoters bool            // the cluster has cluster.peers, and no external NATS
	Quorum    *cluster.Quorum // nil if no leader has answered lately
}

// The settings that [Facts.Limits] may name.
const (
	SubjectsLimit    = "limits.snapshot_bytes"
	KeysLimit        = "history.idempotency_bytes"
	DelayedLimit     = "history.max_bytes"
	ConnectionsLimit = "limits.connections"
)

// The settings that [Facts.Shortages] may name.
const (
	SubscriptionsLimit = "limits.subscription_bytes"
	QueriesLimit       = "limits.query_bytes"
	SessionsLimit      = "mqtt.sessions"
)

// A Provider is the last fetch of auth.jwks_url. It is zero if there has been none.
type Provider struct {
	Error   string
	HasKeys bool // perhaps from an earlier one
}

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
	shortages      map[string]burst // by setting
}

func (p past) after(f *Facts) past {
	next := past{tenantRefusals: p.tenantRefusals.after(f.TenantRefusals, f.Now, refusalsLast), skipped: map[string]burst{}, shortages: map[string]burst{}}
	for setting, total := range f.Shortages {
		next.shortages[setting] = p.shortages[setting].after(total, f.Now, refusalsLast)
	}
	for _, s := range f.Sources {
		next.skipped[s.Name] = p.skipped[s.Name].after(s.Skipped, f.Now, lossesLast)
	}
	return next
}
