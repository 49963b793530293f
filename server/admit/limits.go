package admit

import (
	"crypto/rand"
	"strings"
	"sync/atomic"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
)

// Limits are those that a node's listeners share.
type Limits struct {
	Registry   *Registry
	Publishes  *Rate
	Subscribes *Rate
	Outbound   Outbound

	settings       *config.Limits
	inbound, aside atomic.Int64 // bytes in use
}

// minAside is room for a request and a token, which an eighth of a small limits.inbound_bytes is not.
const minAside = 64 << 10

// NewLimits returns limits of which nothing is used yet. They read the settings at each use.
func NewLimits(settings *config.Limits, users Users) *Limits {
	return &Limits{
		Registry:   newRegistry(settings, users, strings.ToLower(rand.Text()[:8])),
		Publishes:  newRate(&settings.PublishRate, "messages", "limits.publish_rate"),
		Subscribes: newRate(&settings.SubscribeRate, "subscriptions and reads", "limits.subscribe_rate"),
		settings:   settings,
		Outbound:   Outbound{limit: &settings.OutboundBytes},
	}
}

// Share returns an empty share for a request. Callers without a publish grant have a small
// budget of their own, so that they cannot crowd out those who publish.
func (l *Limits) Share(caller *grant.Caller) Share {
	if caller.Grant.Admin || len(caller.Grant.Publish) > 0 {
		return Share{used: &l.inbound, limit: int64(l.settings.InboundBytes)}
	}
	return Share{used: &l.aside, limit: max(int64(l.settings.InboundBytes)/8, minAside)}
}
