package gateway

import (
	"cmp"
	"context"
	"encoding/binary"
	"time"

	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/wire"
)

// Tenants returns a page of what the tenants use, with all that any node had acknowledged. It checks no grant.
func (g *Gateway) Tenants(ctx context.Context, q wire.TenantQuery) (wire.TenantPage, error) {
	if err := g.journal.Sync(ctx); err != nil {
		return wire.TenantPage{}, err
	}
	return g.tenants.List(q, g.policy.Load().MaxAge, time.Now()), nil
}

// TenantTotals returns how many tenants there are, and how many of their publishes this node has refused.
func (g *Gateway) TenantTotals() (tenants int, refused wire.TenantRefusals) {
	tenants, all := g.tenants.Totals()
	return tenants, wire.TenantRefusals{PublishRate: all.Rate, MaxSubjects: all.Subjects}
}

// countTenants counts a small store before it is served. Retention goes on with a large one.
func (p *parts) countTenants() (err error) {
	for deadline := time.Now().Add(time.Second); err == nil && !p.tenants.Counted() && time.Now().Before(deadline); {
		err = p.tenants.Count()
	}
	return err
}

// attribute writes into guaranteed items whose part of history they are, and under which of the caller's patterns.
func (p *Publisher) attribute(caller *grant.Caller, items []entry.Item) {
	var publisher uint64
	var granted subject.Pattern
	var shape subject.Shape
	for i := range items {
		if !items[i].Guaranteed && items[i].Owner == nil { // whose deletion will be guaranteed
			continue
		}
		if publisher == 0 {
			if p.hub.State().Level < member.Shared {
				return
			}
			id := digest([]byte(cmp.Or(caller.User, "\x00"+caller.Payer().Name)))
			publisher = binary.BigEndian.Uint64(id[:])>>8 | 1 // eight bytes as a uvarint
		}
		m := &items[i].Message
		if granted == "" || !granted.Match(m.Subject) {
			granted, shape = "", 0
			for _, pattern := range caller.Grant.Publish {
				if pattern.Match(m.Subject) {
					granted, shape = pattern, pattern.Shape()
					break
				}
			}
		}
		m.Publisher, m.Grant = publisher, shape
	}
}
