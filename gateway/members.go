package gateway

import (
	"fmt"
	"reflect"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
)

func (g *group) enrol(e entry.Enrol) {
	state := g.batch.State()
	g.batch.SetMembers(state.Level, state.Members.Merge(state.Level, e.Records))
	g.membersChanged = true
}

// raise fails only if this node cannot follow the level, and must then apply nothing more.
func (g *group) raise(e entry.Raise) error {
	if e.Level > member.Newest {
		return fmt.Errorf("the cluster has moved to feature level %d, and this Tidegate knows up to %d; upgrade this node", e.Level, member.Newest)
	}
	before := g.batch.State().Level
	if e.Level <= before {
		return nil
	}
	g.batch.SetMembers(e.Level, e.Table.Merge(e.Level, nil))
	g.membersChanged = true
	if before == member.First {
		g.makeRevocationsLast()
	}
	return nil
}

// adoptPolicy puts the members' policy in force. One that has not changed stays the same value,
// so that the sweeps keep their places.
func (g *Gateway) adoptPolicy(members member.Table) {
	next := policy.Combine(policy.Of(g.config), members)
	if !reflect.DeepEqual(next, g.policy.Load()) {
		g.policy.Store(next)
	}
}
