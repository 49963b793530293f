package cluster

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

func memberWithKey(key string) *Member {
	m := &Member{started: time.Now()}
	m.declared.Store(&declaration{keys: []string{key}})
	return m
}

func TestOddNodeGivesWayOverItsKeys(t *testing.T) {
	m := memberWithKey("ours")
	peer := func(key string, age time.Duration, state wire.NodeState) announcement {
		return announcement{Node: wire.Node{State: state}, Keys: []string{key}, Started: m.started.Add(-age)}
	}
	alike, older, younger := peer("ours", 0, wire.NodeJoining), peer("odd", time.Hour, wire.NodeJoining), peer("odd", -time.Hour, wire.NodeJoining)
	for i, c := range []struct {
		peers   []announcement
		refused bool
	}{
		{[]announcement{alike, older}, false},
		{[]announcement{younger}, false},
		{[]announcement{older}, true},
		{[]announcement{younger, younger}, true},
		{[]announcement{alike, peer("odd", 0, wire.NodeReady)}, true},
	} {
		if err := m.checkKeys(c.peers); refused(err) != c.refused {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestNodeThatHearsNoPeerKeepsAKeyAtAReload(t *testing.T) {
	m := memberWithKey("old")
	if both, outright := m.CheckKeys([]string{"new", "old"}), m.CheckKeys([]string{"new"}); both != nil || outright == nil {
		t.Errorf("with both keys: %v; with only the new one: %v", both, outright)
	}
}
