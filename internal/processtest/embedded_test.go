//go:build unix

package processtest

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// unlinked has nodes that run NATS themselves reach each other directly.
var unlinked = rig.Settings{"cluster.advertise": ""}

// addPeers returns nodes that run NATS themselves, not yet started. The first three vote.
func (c *cluster) addPeers(count int, settings ...rig.Settings) (nodes []*node) {
	c.t.Helper()
	added, err := c.rig.AddEmbedded(count, merged(c.settings, settings))
	must(c.t, err)
	for _, n := range added {
		nodes = append(nodes, &node{Node: n, API: testkit.API{T: c.t, URL: n.URL, Token: token(c.t, "root", obj{"admin": true})}, t: c.t})
	}
	return nodes
}

func processesOf(nodes []*node) (all rig.Nodes) {
	for _, n := range nodes {
		all = append(all, n.Node)
	}
	return all
}

func TestSingleNodeGrowsIntoAClusterThatOthersJoinWithoutVoting(t *testing.T) {
	nodes := newRig(t, []rig.Settings{patient}).addPeers(4, unlinked)
	old, voters, extra := nodes[0], nodes[:3], nodes[3]
	clustered := maps.Clone(old.Settings)
	maps.DeleteFunc(old.Settings, func(key string, _ any) bool { return strings.HasPrefix(key, "cluster.") })
	start(old)
	cursor := old.cursor()
	old.insist("/a", 1)
	old.stop()

	// The empty nodes come first, and must not begin a history without it.
	for _, n := range nodes[1:] {
		n.launch()
	}
	extra.awaitLog("2 of the 3 in cluster.peers are here")
	old.Settings = clustered
	start(old)
	awaitReady(nodes...)
	extra.insist("/a", 1)
	extra.Publish("/a", 2)
	extra.wantResume(cursor, "recovered /a 1", "recovered /a 2")
	if _, err := os.Stat(filepath.Join(extra.DataDir(), "nats")); !os.IsNotExist(err) {
		t.Errorf("the node that does not vote has a replica: %v", err)
	}

	leader, err := processesOf(voters).Leader(patiently(t))
	must(t, err)
	must(t, leader.Stop(patiently(t)))
	extra.Publish("/a", 3)
	must(t, processesOf(voters).Start(patiently(t)))
	wantHistory([]string{"1", "2", "3"}, old, nodes[1:]...)
}

func TestVoterIsReplacedAtAnotherAddress(t *testing.T) {
	nodes := newRig(t, []rig.Settings{patient}).addPeers(4, unlinked)
	x, y, lost, spare := nodes[0], nodes[1], nodes[2], nodes[3]
	start(x, y, lost)
	lost.Publish("/a", 1)
	lost.wipe()

	spare.Settings["cluster.peers"] = []any{x.Settings["cluster.listen"], y.Settings["cluster.listen"], spare.Settings["cluster.listen"]}
	start(spare)
	x.Kill() // which leaves a majority only if the new node votes
	spare.insist("/a", 2)
	wantHistory([]string{"1", "2"}, spare, y)
}

func TestClusterIsRestoredFromABackup(t *testing.T) {
	nodes := newRig(t, []rig.Settings{patient}).addPeers(3, unlinked)
	x, y, z := nodes[0], nodes[1], nodes[2]
	start(x, y, z)
	cursor := x.cursor()
	x.Publish("/a", 1)
	backup := filepath.Join(t.TempDir(), "backup.tar.gz")
	x.command("backup", backup)
	x.Publish("/a", 2)
	for _, n := range nodes {
		n.wipe()
	}

	z.command("restore", backup)
	x.launch()
	y.launch()
	z.command("cluster", "reset")
	start(z)
	awaitReady(x, y)
	y.Publish("/a", 3)
	x.wantResume(cursor, "recovered /a 1", "recovered /a 3")
	wantEqual(x, y, z)
}
