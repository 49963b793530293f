package state

import (
	"fmt"

	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
)

func (g *group) enrol(e entry.Enrol) {
	state := g.batch.State()
	g.batch.SetMembers(state.Level, state.Members.Merge(state.Level, e.Records))
	g.commit.MembersChanged = true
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
	g.commit.MembersChanged = true
	if before == member.First {
		g.makeRevocationsLast()
		g.pauseForPeer()
		g.replaceUnusedEngine()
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
