package config

import (
	"fmt"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

// Limits bounds requests, connections, memory and disk.
type Limits struct {
	MessageBytes  Bytes `config:"message_bytes"`
	BatchBytes    Bytes `config:"batch_bytes"`
	TailBytes     Bytes `config:"tail_bytes"`
	Subscriptions int   `config:"subscriptions"`
	Patterns      int   `config:"patterns"`
	JSONDepth     int   `config:"json_depth"`

	EphemeralValues int `config:"ephemeral_values"`
	WatchRate       int `config:"watch_rate"`

	Connections                int `config:"connections"`
	UserConnections            int `config:"user_connections"`
	UnauthenticatedConnections int `config:"unauthenticated_connections"`
	PublishRate                int `config:"publish_rate"`
	SubscribeRate              int `config:"subscribe_rate"`

	InboundBytes      Bytes `config:"inbound_bytes"`
	OutboundBytes     Bytes `config:"outbound_bytes"`
	SubscriptionBytes Bytes `config:"subscription_bytes"`
	QueryBytes        Bytes `config:"query_bytes"`
	SnapshotBytes     Bytes `config:"snapshot_bytes"`
	FreeDiskBytes     Bytes `config:"free_disk_bytes"`

	HeaderTimeout time.Duration `config:"header_timeout"`
	BodyTimeout   time.Duration `config:"body_timeout"`
}

// maxBatch keeps a batch within the 4 GiB that Pebble commits at once: its text may triple
// as it becomes UTF-8, and is stored as history and as snapshots.
const maxBatch = 512 * MiB

// defaultLimits returns those of a machine with memory to spare.
func defaultLimits() Limits {
	return Limits{
		MessageBytes: 512 * KiB, BatchBytes: 4 * MiB, TailBytes: 64 * MiB, Subscriptions: 1000, Patterns: 10_000, JSONDepth: wire.MaxDepth,
		EphemeralValues: 1000, WatchRate: 1000,
		Connections: 1_000_000, UserConnections: 100_000, UnauthenticatedConnections: 20_000, PublishRate: 2_000_000, SubscribeRate: 200_000,
		InboundBytes: 256 * MiB, OutboundBytes: GiB, SubscriptionBytes: 512 * MiB, QueryBytes: 2 * GiB, SnapshotBytes: 2 * GiB, FreeDiskBytes: 128 * MiB,
		HeaderTimeout: 10 * time.Second, BodyTimeout: time.Minute,
	}
}

// fit lowers the limits on memory to their shares of what the process has, except those that were given.
// With their allowances the shares in bytes make up two thirds of what the store leaves. The rest is for connections and garbage.
func (l *Limits) fit(memory Bytes, given func(key string) bool) {
	const connectionBytes = 5 * KiB
	room := roomIn(memory)
	lower := func(key string, limit *Bytes, share, least Bytes) {
		if !given("limits." + key) {
			*limit = max(min(*limit, share/MiB*MiB), least)
		}
	}
	lower("inbound_bytes", &l.InboundBytes, room/32, 2*min(l.BatchBytes, maxBatch))
	lower("outbound_bytes", &l.OutboundBytes, room/16, MiB)
	lower("subscription_bytes", &l.SubscriptionBytes, room/16, MiB)
	lower("query_bytes", &l.QueryBytes, room/8, MiB)
	lower("tail_bytes", &l.TailBytes, room/64, MiB)
	lower("snapshot_bytes", &l.SnapshotBytes, room/4, MiB)
	if !given("limits.connections") {
		l.Connections = int(min(Bytes(l.Connections), max(room/16*5/connectionBytes, 1)))
	}
}

// roomIn returns what the store leaves of the process's memory.
func roomIn(memory Bytes) Bytes {
	const storeBytes = 192 * MiB
	return memory - min(storeBytes, memory/2)
}

func (f *faults) addLimits(l Limits) {
	if l.MessageBytes > l.BatchBytes {
		f.add("limits.message_bytes", fmt.Errorf("%s is more than limits.batch_bytes, %s; lower the one or raise the other", l.MessageBytes, l.BatchBytes))
	}
	if l.InboundBytes/2 < l.BatchBytes {
		f.add("limits.inbound_bytes", fmt.Errorf("%s is less than twice limits.batch_bytes, %s; raise the one or lower the other", l.InboundBytes, l.BatchBytes))
	}
}
