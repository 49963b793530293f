//go:build unix

package processtest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

var (
	unmonitored = monitoring()
	stated      = rig.Settings{"cluster.nats_sync_always": true}
)

func monitoring(servers ...*rig.Server) rig.Settings {
	return rig.Settings{"cluster.nats_monitor_urls": rig.NATS(servers).MonitorURLs()}
}

// wantUnverified starts the node, and fails the test unless it waits to learn whether NATS syncs, and names the servers.
func (n *node) wantUnverified(servers ...*rig.Server) {
	n.t.Helper()
	n.launch()
	eventually(n.t, n.Name+" is ready, or says why not", func() bool { return n.Ready() || n.logged("is not verified") })
	n.wantUnready()
	if why := n.Do(http.MethodGet, "/readyz", nil).Error.Message; !strings.Contains(why, "sync_interval") {
		n.t.Errorf("/readyz says %q", why)
	}
	for _, s := range servers {
		n.awaitLog(`not verified for NATS server [^(]*` + s.Name + `\b.*cluster.nats_monitor_urls.*cluster.nats_sync_always`)
	}
	n.stop()
}

// restartNATS starts a server again, with another sync_interval.
func (c *cluster) restartNATS(s *rig.Server, syncInterval string) {
	c.t.Helper()
	if s.Running() {
		must(c.t, s.Stop(patiently(c.t)))
	}
	s.Settings["jetstream"] = obj{"store_dir": "data", "sync_interval": syncInterval}
	must(c.t, s.Start())
}

// changeStream changes the stream's configuration, as an operator can.
func (c *cluster) changeStream(change func(*jetstream.StreamConfig)) {
	c.t.Helper()
	config := c.stream().CachedInfo().Config
	change(&config)
	_, err := c.jetStream().UpdateStream(patiently(c.t), config)
	must(c.t, err)
}

func TestNodeIsUnreadyUntilEveryReplicaIsVerifiedOrStated(t *testing.T) {
	c := newCluster(t)
	x, y, z := c.nats[0], c.nats[1], c.nats[2]
	c.add(unmonitored).wantUnverified(x, y, z)
	c.join(unmonitored, stated).stop()
	c.add(unmonitored).wantUnverified(x, y, z) // one node's word is not remembered for the others
	c.add(monitoring(x, x, x)).wantUnverified(y, z)
	c.add(monitoring(x, y)).wantUnverified(z)

	// The namesake even has a stream of the same name.
	elsewhere := &cluster{t: t, rig: c.rig, name: c.name, settings: merged(c.settings, []rig.Settings{{"cluster.replicas": 1}})}
	var err error
	elsewhere.nats, err = c.rig.StartNATS(patiently(t), rig.NATSOptions{Alone: true, Settings: obj{"server_name": z.Name}})
	must(t, err)
	elsewhere.join().stop()
	c.add(monitoring(x, y, elsewhere.nats[0])).wantUnverified(z)

	n := c.join()
	n.Publish("/a", 1)
	n.stop()
	n.command("cluster", "reset", "--force")
	c.add(unmonitored).wantUnverified(x, y, z) // the new stream may be on other servers
	start(n)
	wantHistory([]string{"1"}, n)
}

func TestVerifiedReplicaMayBeDownUntilItIsSeenNotToSync(t *testing.T) {
	c := newClusterOn(t, rig.NATSOptions{}, patient)
	n, last := c.join(), c.nats[2]
	n.Publish("/a", 1)
	n.stop()

	// After this, the others do not even know the name of the server that is down.
	for _, s := range c.nats {
		s.Kill()
	}
	c.restartNATS(c.nats[0], "always")
	c.restartNATS(c.nats[1], "always")
	n.wipe()
	start(n)
	wantHistory([]string{"1"}, n)

	c.restartNATS(last, "2m")
	n.awaitLog("waiting to join.*" + last.Name + ".*before they are on disk")
	n.wantUnready()
	eventually(t, "the server is forgotten", func() bool {
		return c.stream().CachedInfo().Config.Metadata["tidegate.verified."+last.Name] == ""
	})
	last.Kill()
	c.add().wantUnverified()
	n.wantUnready()

	c.restartNATS(last, "always")
	n.insist("/a", 2)
	wantHistory([]string{"1", "2"}, n)
}

func TestNodeThatCanAskNoServerDoesNotRelyOnWhatOthersVerified(t *testing.T) {
	c := newCluster(t)
	c.join().stop()
	c.add(monitoring()).wantUnverified(c.nats...)
}

func TestNewReplicaMustBeVerified(t *testing.T) {
	c := newCluster(t, rig.Settings{"cluster.replicas": 1})
	c.join().stop()
	n := c.join(monitoring(c.leader()))
	c.changeStream(func(s *jetstream.StreamConfig) { s.Replicas = 3 })
	n.awaitLog("waiting to join.*is not verified")
	n.wantUnready()

	c.join()
	n.insist("/a", 1)
}

func TestServerThatRestartsUnseenIsNoLongerVerified(t *testing.T) {
	c := newClusterOn(t, rig.NATSOptions{Alone: true}, patient)
	n := c.join()
	delete(c.nats[0].Settings, "http")
	c.restartNATS(c.nats[0], "2m")
	n.awaitLog("waiting to join.*is not verified")
	n.wantUnready()
}
