package gateway

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
)

// MaxClientIDBytes bounds the client id of an MQTT session.
const MaxClientIDBytes = 1024

// MQTT gives this node's MQTT connections their sessions.
type MQTT struct {
	*parts
}

// MQTTConnect is what a client asks for in its CONNECT.
type MQTTConnect struct {
	ClientID   string // not empty
	CleanStart bool
	Expiry     time.Duration  // mqtt.session_expiry caps it
	Will       *message.Draft // its expiry is counted from when it is published, as if that were now
	WillDelay  time.Duration
	Window     int // mqtt.max_in_flight caps it, and stands in for zero

	// Ended says that the connection has lost its session, and must close: [fault.Replaced] if it was taken over,
	// [fault.StorageFull] if its queue overflowed, or another cause. It is called at most once, perhaps before
	// Connect returns, and must not block.
	Ended func(cause error)
}

// MQTTStats are the totals of the whole cluster.
type MQTTStats struct {
	Sessions   int
	Connected  int
	Bytes      int64  // as mqtt.session_bytes counts them
	Overflowed uint64 // sessions that have ended for their queue, since this node started
	Evicted    uint64 // and those that have ended to make room for others
}

// Connect attaches a connection to its session, and waits for the journal. Unless it fails, [MQTTSession.Close] must follow.
func (m *MQTT) Connect(_ context.Context, _ *grant.Caller, _ MQTTConnect) (*MQTTSession, error) {
	return nil, fault.Errorf(fault.Unavailable, "this server keeps no MQTT sessions")
}

// Stats returns the totals as of the last commit.
func (m *MQTT) Stats() MQTTStats {
	return MQTTStats{}
}
