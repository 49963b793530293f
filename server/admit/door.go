package admit

import (
	"crypto/rand"
	"strings"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
)

// A Door is all the limits that a node's transports share.
type Door struct {
	Census     *Census
	Publishes  *Rate
	Subscribes *Rate
	Outbound   Outbound

	inbound, aside Inbound
}

// leastAside is room for a request and a token, which an eighth of a small limits.inbound_bytes is not.
const leastAside = 64 << 10

// NewDoor returns a door that nobody has come through.
func NewDoor(limits config.Limits, users Users) *Door {
	return &Door{
		Census:     newCensus(limits, users, strings.ToLower(rand.Text()[:8])),
		Publishes:  newRate(limits.PublishRate, "messages", "limits.publish_rate"),
		Subscribes: newRate(limits.SubscribeRate, "subscriptions and reads", "limits.subscribe_rate"),
		inbound:    Inbound{limit: int64(limits.InboundBytes)},
		aside:      Inbound{limit: max(int64(limits.InboundBytes)/8, leastAside)},
		Outbound:   Outbound{limit: int64(limits.OutboundBytes)},
	}
}

// Share returns an empty share for a request. Callers without a publish grant have a small
// budget of their own, so that they cannot crowd out those who publish.
func (d *Door) Share(caller *grant.Caller) Share {
	if caller.Grant.Admin || len(caller.Grant.Publish) > 0 {
		return Share{of: &d.inbound}
	}
	return Share{of: &d.aside}
}
