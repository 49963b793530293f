//go:build unix

package processtest

import (
	"strings"
	"testing"
)

// wantResetRefused fails the test unless a reset fails and points to the flag that overrides that.
func (n *node) wantResetRefused(reason string) {
	n.t.Helper()
	out, err := n.Run(patiently(n.t), "cluster", "reset")
	if err == nil || !strings.Contains(out, "--force") || !strings.Contains(out, reason) {
		n.t.Fatalf("reset: %v, want a refusal that says %q:\n%s", err, reason, out)
	}
}

func TestOneNodeBecomesAClusterWithItsData(t *testing.T) {
	c := newCluster(t)
	x := c.add()
	clustered := x.leave()
	start(x)
	x.Publish("/a", 1)
	cursor := x.cursor()
	x.insist("/a", 2)
	x.Batch(obj{"subject": "/b", "data": 0, "qos": "standard"})
	x.stop()

	x.Settings = clustered
	start(x)
	y, z := c.join(), c.join()
	y.awaitLog("checkpoint")
	y.insist("/a", 2) // its key came along
	z.Publish("/a", 3)
	for _, n := range []*node{x, y, z} {
		n.wantResume(cursor, "recovered /a 2", "recovered /a 3", "snapshot /b 0")
	}
	wantHistory([]string{"1", "2", "3"}, x, y, z)

	// And back, on a node that never was alone.
	cursor = z.cursor()
	for _, n := range []*node{x, y, z} {
		n.stop()
	}
	clustered = z.leave()
	start(z)
	z.Publish("/a", 4)
	z.wantResume(cursor, "recovered /a 4", "snapshot /b 0")

	// And to a cluster again, past the stream that was left behind.
	z.stop()
	z.Settings = clustered
	z.command("cluster", "reset", "--force")
	start(z, x)
	x.wantResume(cursor, "recovered /a 4", "snapshot /b 0")
}

func TestResetChangesTheDelivery(t *testing.T) {
	c := newCluster(t)
	x, y := c.join(), c.join()
	x.Publish("/a", 1)
	cursor := x.cursor()
	for _, n := range []*node{x, y} {
		n.stop()
		n.Settings["delivery"] = "standard"
	}

	x.command("cluster", "reset", "--force")
	y.wipe()
	start(x, y)
	y.wantResume(cursor, "resync no_history", "snapshot /a 1")
}

// A reset deletes the stream before it creates the next, and an empty node creates one if it finds none.
func TestEmptyNodeLeavesTheStreamToARunningReset(t *testing.T) {
	c := newCluster(t, shortStream, patient)
	x, empty := c.join(), c.add()
	x.Publish("/a", 1)
	c.outrun(x)
	x.stop()
	empty.launch()
	empty.awaitLog("no ready node can give a checkpoint")

	x.HoldBack("STREAM.CREATE")
	ctx, reset := patiently(t), make(chan error, 1)
	go func() {
		_, err := x.Run(ctx, "cluster", "reset", "--force")
		reset <- err
	}()
	empty.awaitLog("reset` is running|created the stream")
	x.Heal()
	must(t, <-reset)

	start(x)
	awaitReady(empty)
	wantHistory([]string{"1"}, x, empty)
}

func TestResetOnTheMostAdvancedNodeReplacesALostStream(t *testing.T) {
	c := newCluster(t)
	advanced, level, behind := c.join(), c.join(), c.join()
	early := advanced.cursor()
	advanced.Publish("/a", 1)
	behind.stop()
	advanced.Publish("/a", 2)
	late := level.cursor()
	level.CutOff() // so that it cannot get further than the advanced node
	advanced.Publish("/a", 3)
	c.deleteStream()
	level.Heal()

	advanced.awaitLog("is gone")
	level.awaitLog("is gone")
	behind.wantResetRefused("run the reset there")
	advanced.stop()
	advanced.command("cluster", "reset")
	start(advanced, behind)
	level.insist("/a", 4)

	for _, n := range []*node{advanced, level, behind} {
		n.wantResume(early, "recovered /a 1", "recovered /a 2", "recovered /a 3", "recovered /a 4")
		n.wantResume(late, "recovered /a 3", "recovered /a 4")
	}
	wantEqual(advanced, level, behind)
}

func TestResetLeavesAStreamAndARunningNodeAlone(t *testing.T) {
	n := newCluster(t).join()
	n.Publish("/a", 1)
	cursor := n.cursor()
	if out, err := n.Run(patiently(t), "cluster", "reset", "--force"); err == nil {
		t.Fatalf("a reset beside the running node succeeded:\n%s", out)
	}
	n.stop()
	n.wantResetRefused("exists")
	start(n)
	if got := n.cursor(); got != cursor {
		t.Fatalf("the node went from %s to %s", cursor, got)
	}
}

func TestLossOfEveryDisk(t *testing.T) {
	t.Parallel()
	t.Run("the stream has its start", func(t *testing.T) {
		x, y, z := newCluster(t).three()
		cursor := x.cursor()
		x.insist("/a", 1)
		y.Publish("/a", 2)
		for _, n := range []*node{x, y, z} {
			n.wipe()
		}

		start(x, y, z)
		z.insist("/a", 1)
		z.wantResume(cursor, "recovered /a 1", "recovered /a 2")
		wantEqual(x, y, z)
	})

	t.Run("there is a copy", func(t *testing.T) {
		c := newCluster(t, shortStream)
		x, y := c.join(), c.join()
		cursor := x.cursor()
		x.Publish("/a", 1)
		c.outrun(x, y)
		y.stop()
		backup := y.copyData()
		x.Publish("/a", 2)
		x.wipe()
		y.wipe()

		x.restoreData(backup)
		start(x, y)
		y.wantResume(cursor, "recovered /a 1", "recovered /a 2")
		wantEqual(x, y)
	})

	t.Run("nothing is left", func(t *testing.T) {
		c := newCluster(t, shortStream)
		x, y := c.join(), c.join()
		x.Publish("/a", 1)
		cursor := x.cursor()
		c.outrun(x, y)
		x.wipe()
		y.wipe()

		y.launch()
		y.awaitLog("cluster reset")
		y.wantUnready()
		x.command("cluster", "reset", "--force")
		start(x)
		y.insist("/b", 2)
		y.Publish("/b", 3)
		x.wantResume(cursor, "resync unknown_cursor", "snapshot /b 3")
		wantHistory([]string{"2", "3"}, x, y)
	})
}
