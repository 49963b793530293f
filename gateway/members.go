package gateway

import (
	"fmt"
	"reflect"

	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
)

func (g *group) enrol(e entry.Enrol) {
	state := g.batch.State()
	g.batch.SetMembers(state.Level, state.Members.Merge(state.Level, e.Records))
	g.membersChanged = true
	if state.Pause.ForPeer && len(state.Members.Members()) > 1 {
		g.batch.SetPause(history.Pause{})
	}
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
		g.pauseForPeer()
		g.orderSinks()
	}
	return nil
}

// pauseForPeer keeps a lone member's settings from taking what nodes of the first level, which
// it has never heard because they are stopped, have been keeping.
func (g *group) pauseForPeer() {
	state := g.batch.State()
	if len(state.Members.Members()) == 1 && !state.Blank() && state.Pause == (history.Pause{}) {
		pause := state.PauseAll()
		pause.ForPeer = true
		g.batch.SetPause(pause)
	}
}

// adoptPolicy puts the members' policy in force. One that has not changed stays the same value,
// so that the sweeps keep their places.
func (g *Gateway) adoptPolicy(members member.Table) {
	next := policy.Combine(policy.Of(g.config), members)
	if !reflect.DeepEqual(next, g.policy.Load()) {
		g.policy.Store(next)
	}
}
