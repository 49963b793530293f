package config

import (
	"fmt"
	"reflect"
	"time"

	"github.com/tidegate/tidegate/internal/protocol"
)

// Limits bounds requests, connections, memory and disk.
type Limits struct {
	MessageBytes  Bytes `koanf:"message_bytes"`
	BatchBytes    Bytes `koanf:"batch_bytes"`
	TailBytes     Bytes `koanf:"tail_bytes"`
	Subscriptions int   `koanf:"subscriptions"`
	Patterns      int   `koanf:"patterns"`
	JSONDepth     int   `koanf:"json_depth"`

	Connections                int `koanf:"connections"`
	UserConnections            int `koanf:"user_connections"`
	UnauthenticatedConnections int `koanf:"unauthenticated_connections"`
	PublishRate                int `koanf:"publish_rate"`
	SubscribeRate              int `koanf:"subscribe_rate"`

	InboundBytes  Bytes `koanf:"inbound_bytes"`
	OutboundBytes Bytes `koanf:"outbound_bytes"`
	SnapshotBytes Bytes `koanf:"snapshot_bytes"`
	FreeDiskBytes Bytes `koanf:"free_disk_bytes"`

	HeaderTimeout time.Duration `koanf:"header_timeout"`
	BodyTimeout   time.Duration `koanf:"body_timeout"`
}

func defaultLimits() Limits {
	return Limits{
		MessageBytes: 512 * KiB, BatchBytes: 4 * MiB, TailBytes: 64 * MiB, Subscriptions: 1000, Patterns: 10_000, JSONDepth: protocol.MaxDepth,
		Connections: 1_000_000, UserConnections: 100_000, UnauthenticatedConnections: 20_000, PublishRate: 2_000_000, SubscribeRate: 200_000,
		InboundBytes: 256 * MiB, OutboundBytes: GiB, SnapshotBytes: 2 * GiB, FreeDiskBytes: 128 * MiB,
		HeaderTimeout: 10 * time.Second, BodyTimeout: time.Minute,
	}
}

func (f *faults) addLimits(l Limits) {
	for field, value := range reflect.ValueOf(l).Fields() {
		key := "limits." + field.Tag.Get("koanf")
		if bytes, ok := reflect.TypeAssert[Bytes](value); ok {
			f.add(key, atLeast(bytes, KiB))
		} else {
			f.add(key, positive(value.Int()))
		}
	}
	if l.MessageBytes > l.BatchBytes {
		f.add("limits.message_bytes", fmt.Errorf("%s is more than limits.batch_bytes, %s; lower the one or raise the other", l.MessageBytes, l.BatchBytes))
	}
	if l.InboundBytes < 2*l.BatchBytes {
		f.add("limits.inbound_bytes", fmt.Errorf("%s is less than twice limits.batch_bytes, %s; raise the one or lower the other", l.InboundBytes, l.BatchBytes))
	}
	if l.JSONDepth > protocol.MaxDepth {
		f.add("limits.json_depth", fmt.Errorf("%d is deeper than many clients can parse; give %d or less", l.JSONDepth, protocol.MaxDepth))
	}
}
