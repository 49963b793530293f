//go:build unix

package clustertest

import "testing"

func TestEntryOfAnUnknownVersionStopsEveryNodeThere(t *testing.T) {
	c := newCluster(t)
	running, restarted := c.join(), c.join()
	running.Publish("/a", 1)
	s := running.Dial()
	restarted.stop()

	last, err := c.stream().GetLastMsgForSubject(patiently(t), c.name+".journal.*")
	must(t, err)
	last.Data[0] = 0xff
	_, err = c.jetStream().Publish(patiently(t), last.Subject, last.Data)
	must(t, err)

	wantReleased(t, s)
	restarted.launch()
	for _, n := range []*node{running, restarted} {
		n.awaitLog("unknown version")
		n.wantUnready()
	}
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
