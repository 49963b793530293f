//go:build unix

package processtest

import (
	"os"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

func TestEntryOfAnUnknownVersionStopsEveryNodeThere(t *testing.T) {
	c := newCluster(t)
	running, restarted := c.join(), c.join()
	running.Publish("/a", 1)
	s := running.Dial()
	restarted.stop()

	last, err := c.stream().GetLastMsgForSubject(patiently(t), c.name+".journal.*")
	must(t, err)
	last.Data[0] = 0xff
	for range 2 {
		_, err = c.jetStream().Publish(patiently(t), last.Subject, last.Data)
		must(t, err)
	}

	wantReleased(t, s)
	restarted.launch()
	for _, n := range []*node{running, restarted} {
		n.awaitLog("unknown version")
		n.wantUnready()
	}
	eventually(t, "the node that is stuck shows its lag", func() bool { return restarted.memberAt(restarted).Lag >= 2 })
}

func TestStreamThatIsMissingOrMadeAgainByHandIsNotFollowed(t *testing.T) {
	c := newCluster(t)
	running, restarted := c.join(), c.join()
	running.insist("/a", 1)
	s := running.Dial()
	restarted.stop()
	config := c.stream().CachedInfo().Config

	c.deleteStream()
	wantReleased(t, s)
	restarted.launch()
	for _, n := range []*node{running, restarted} {
		n.awaitLog("is gone.*cluster reset")
		n.wantUnready()
	}

	_, err := c.jetStream().CreateStream(patiently(t), config)
	must(t, err)
	for _, n := range []*node{running, restarted} {
		n.awaitLog("re-created")
		n.wantUnready()
	}
}

// NATS is put back to an older copy of its files, so the stream keeps its identity and forgets its end.
func TestStreamThatWentBackwardsIsNotFollowed(t *testing.T) {
	c := newClusterOn(t, rig.NATSOptions{Alone: true})
	server, older := c.nats[0], t.TempDir()
	restartNATS := func(meanwhile func()) {
		must(t, server.Stop(patiently(t)))
		meanwhile()
		must(t, server.Start())
		must(t, server.AwaitReady(patiently(t)))
	}
	n := c.join()
	cursor := n.cursor()
	n.Publish("/a", 1)
	n.stop()
	restartNATS(func() { must(t, os.CopyFS(older, os.DirFS(server.DataDir()))) })
	start(n)
	n.Publish("/a", 2)
	n.stop()
	applied := c.stream().CachedInfo().State.LastSeq
	restartNATS(func() {
		must(t, server.Wipe())
		must(t, os.CopyFS(server.DataDir(), os.DirFS(older)))
	})

	n.launch()
	n.awaitLog("the stream ends at.*cluster reset")
	n.wantUnready()
	n.stop()

	// Once the stream has grown past the node's place, only the message there gives it away.
	js := c.jetStream()
	filler, err := c.stream().GetLastMsgForSubject(patiently(t), c.name+".journal.*")
	must(t, err)
	for range applied {
		_, err := js.Publish(patiently(t), filler.Subject, filler.Data)
		must(t, err)
	}
	n.launch()
	n.awaitLog("not the one that this node applied")
	n.wantUnready()

	n.stop()
	n.command("cluster", "reset", "--force")
	start(n)
	n.Publish("/a", 3)
	n.wantResume(cursor, "recovered /a 1", "recovered /a 2", "recovered /a 3")
}
