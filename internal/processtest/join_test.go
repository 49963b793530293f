//go:build unix

package processtest

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestNodeListensAtOnceAndIsReadyWhenItHasJoined(t *testing.T) {
	n := newCluster(t).add()
	n.CutOff()
	n.launch()
	n.wantUnready()

	n.Heal()
	awaitReady(n)
	n.Publish("/a", 1)
}

func TestNodeThatIsWaitingToJoinStopsCleanly(t *testing.T) {
	n := newCluster(t).add()
	n.Freeze()
	n.launch()
	n.stop()
}

func TestRestartedNodeCatchesUpBeforeItIsReady(t *testing.T) {
	c := newCluster(t)
	x, y := c.join(), c.join()
	for round, end := range []func(){y.Kill, y.stop} {
		end()
		batch := make([]obj, 100)
		for i := range 50 {
			for j := range batch {
				batch[j] = obj{"subject": "/a", "data": []int{round, i, j}}
			}
			x.Batch(batch...)
		}
		start(y)

		// Unlike a read over HTTP, a plain subscribe shows just what the node has.
		s := y.Dial()
		testkit.WantOutline(t, s.Subscribe("/a", nil), "subscribed", fmt.Sprintf("snapshot /a [%d,49,99]", round), "synced full")
		s.Cut()
		if y.logged("checkpoint") {
			t.Error("the node took a checkpoint, though the stream had all that it lacked")
		}
	}
	wantEqual(x, y)
}

func TestNodeThatTheStreamCannotServeTakesACheckpoint(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*node){
		"new":       func(*node) {},
		"wiped":     func(n *node) { start(n); n.wipe() },
		"overtaken": func(n *node) { start(n); n.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, shortStream)
			peer, late := c.join(), c.add()
			prepare(late)
			peer.Publish("/a", 1)
			cursor := peer.cursor()
			peer.Publish("/a", 2)
			peer.Batch(obj{"subject": "/b", "data": 3, "qos": "standard"})
			for range 4 { // several chunks of a checkpoint
				noise := make([]byte, 350<<10)
				rand.Read(noise)
				peer.Batch(obj{"subject": "/flood/x", "data_base64": noise})
			}
			c.outrun(peer)

			start(late)
			late.awaitLog("(?s)checkpoint.*percent.*installed the checkpoint")
			s := late.Dial()
			frames := s.Subscribe("/*", obj{"cursor": cursor})
			peer.Publish("/a", 4)
			testkit.WantOutline(t, append(frames, s.Next()), "subscribed", "recovered /a 2", "snapshot /b 3", "synced full", "update /a 4")

			late.Kill()
			start(late)
			wantEqual(peer, late)
		})
	}
}

func TestRunningNodeThatIsOvertakenNeverSkips(t *testing.T) {
	c := newCluster(t, patient, shortStream)
	peer, overtaken := c.join(), c.join()
	cursor := peer.cursor()
	s := overtaken.Dial()
	s.Subscribe("/**", nil)

	overtaken.CutOff()
	peer.Publish("/a", 1)
	c.outrun(peer)
	peer.Publish("/a", 2)
	overtaken.Heal()

	wantReleased(t, s)
	overtaken.awaitLog("checkpoint")
	awaitReady(overtaken)
	overtaken.wantResume(cursor, "recovered /a 1", "recovered /a 2")
}

func TestGapThatNoPeerCanFillKeepsANodeUnready(t *testing.T) {
	c := newCluster(t, shortStream)
	peer, overtaken := c.join(), c.join()
	overtaken.stop()
	peer.Publish("/a", 1)
	c.outrun(peer)
	peer.Publish("/a", 2)
	peer.stop()

	empty := c.add()
	for _, n := range []*node{overtaken, empty} {
		n.launch()
		n.awaitLog("no ready node can give a checkpoint")
		n.wantUnready()
	}

	start(peer)
	awaitReady(overtaken, empty)
	wantHistory([]string{"1", "2"}, peer, overtaken, empty)
}
