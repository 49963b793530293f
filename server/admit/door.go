package admit

import (
	"crypto/rand"
	"strings"

	"github.com/tidegate/tidegate/config"
)

// A Door is all the limits that a node's transports share.
type Door struct {
	Census     *Census
	Publishes  *Rate
	Subscribes *Rate
	Inbound    Inbound
	Outbound   Outbound
}

// NewDoor returns a door that nobody has come through.
func NewDoor(limits config.Limits, users Users) *Door {
	return &Door{
		Census:     NewCensus(limits, users, strings.ToLower(rand.Text()[:8])),
		Publishes:  NewRate(limits.PublishRate, "messages", "limits.publish_rate"),
		Subscribes: NewRate(limits.SubscribeRate, "subscriptions and reads", "limits.subscribe_rate"),
		Inbound:    Inbound{limit: int64(limits.InboundBytes)},
		Outbound:   Outbound{limit: int64(limits.OutboundBytes)},
	}
}
