//go:build unix

package processtest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

var release1 = sync.OnceValues(func() (string, error) { return rig.BuildRelease(context.Background(), scratch, rig.Release1) })

// programOfRelease1 skips the test if it cannot be built here.
func (c *cluster) programOfRelease1() string {
	c.t.Helper()
	old, err := release1()
	if errors.Is(err, rig.ErrNoCommit) {
		c.t.Skip("needs a clone with its history: ", err)
	}
	must(c.t, err)
	return old
}

// threeOfRelease1 starts them, and returns the program to upgrade them to as well.
func (c *cluster) threeOfRelease1() (nodes []*node, current string) {
	c.t.Helper()
	old := c.programOfRelease1()
	for range 3 {
		n := c.add()
		current, n.Program = n.Program, old
		nodes = append(nodes, n)
	}
	start(nodes...)
	return nodes, current
}

func (n *node) restartAs(program string) {
	n.t.Helper()
	n.stop()
	n.Program = program
	start(n)
}

func (n *node) level() int {
	n.t.Helper()
	var answer struct{ Level int }
	must(n.t, json.Unmarshal([]byte(n.Get("/v1/admin/nodes").Raw), &answer))
	return answer.Level
}

func awaitLevel(level int, nodes ...*node) {
	for _, n := range nodes {
		n.t.Helper()
		eventually(n.t, n.Name+" is at the new level", func() bool { return n.level() == level })
	}
}

// wantHeldBackBy fails the test unless a request that needs the new level is refused for the sake of the other node.
func (n *node) wantHeldBackBy(other *node) {
	n.t.Helper()
	answer := n.Do(http.MethodPost, "/v1/admin/retention/resume", nil)
	if answer.Status != http.StatusConflict || !strings.Contains(answer.Raw, other.port()) || n.level() != 1 {
		n.t.Fatalf("%s answered %d %s, at level %d", n.Name, answer.Status, answer.Frame, n.level())
	}
}

func TestRelease1ClusterUpgradesNodeByNodeUnderLoad(t *testing.T) {
	needSDK(t)
	nodes, current := newCluster(t).threeOfRelease1()
	x, y, z := nodes[0], nodes[1], nodes[2]
	old := x.Program
	x.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "gone"})
	l := startLoad(x, y, z)
	for _, n := range []*node{x, y} {
		l.awaitProgress(n)
		n.restartAs(current)
		l.awaitProgress(z)
		n.wantHeldBackBy(z)
	}
	if z.logged("out of the cluster") {
		t.Fatal("the node of release 1 could not follow the others")
	}

	z.restartAs(current)
	awaitLevel(2, x, y, z)
	z.OK(http.MethodPost, "/v1/admin/retention/resume", nil)
	x.restartAs(current)
	l.awaitProgress(x)
	l.finish()
	for _, n := range nodes {
		if listed := n.Get("/v1/admin/revocations").Raw; n.logged("diverged") || !strings.Contains(listed, `"expires_at":null`) {
			t.Errorf("%s has diverged, or has the revocations %s", n.Name, listed)
		}
	}

	x.stop()
	x.Program = old
	must(t, x.Start())
	x.awaitLog("it has format 2")
}

func TestStoppedMemberHoldsTheLevelBackUntilItIsRemoved(t *testing.T) {
	nodes, current := newCluster(t).threeOfRelease1()
	x, y, z := nodes[0], nodes[1], nodes[2]
	x.restartAs(current)
	address := x.memberAt(z).Address
	if out, err := x.Run(patiently(t), "cluster", "remove", address); err == nil || !strings.Contains(out, "is running") {
		t.Fatalf("removing a running node: %v\n%s", err, out)
	}
	z.stop()

	// This one has never heard the stopped node, and learns of it from the journal.
	y.restartAs(current)
	eventually(t, "the stopped node is known", func() bool { return y.memberAt(z).State == "unreachable" })
	x.restartAs(current)
	x.wantHeldBackBy(z)
	y.wantHeldBackBy(z)

	y.command("cluster", "remove", address)
	awaitLevel(2, x, y)
	x.Publish("/a", 1)

	z.launch()
	z.awaitLog("upgrade this node")
	z.wantUnready()
	z.restartAs(current)
	wantHistory([]string{"1"}, x, y, z)
}

func TestFirstUpgradedNodeTakesNothingFromThoseThatAreStopped(t *testing.T) {
	nodes, current := newCluster(t).threeOfRelease1()
	x, y := nodes[0], nodes[1]
	x.Publish("/billing/a", 1)
	for _, n := range nodes {
		n.stop()
		n.Program, n.Settings["subjects"] = current, []obj{briefRule}
	}
	x.Settings["subjects"] = []obj{briefRule, {"match": "/billing/*", "max_age": "1ms"}}
	start(x)
	x.awaitLog("retention is paused until a second node has joined")
	start(y)
	x.awaitSweeps()
	wantHistory([]string{"1"}, x, y)
}
