//go:build unix

package processtest

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// wantReleased fails the test unless the server asks the client to go elsewhere, and sends it no message before.
func wantReleased(t *testing.T, s *testkit.Socket) {
	t.Helper()
	code, frames := s.Closed()
	if code != int(websocket.StatusTryAgainLater) || slices.ContainsFunc(frames, func(f testkit.Frame) bool { return f.Op == "message" }) {
		t.Fatalf("the socket was closed with %d after %q, want 1013 after no message", code, testkit.Outline(frames...))
	}
}

func TestNodeThatIsCutOffReleasesItsClientsAndHeals(t *testing.T) {
	t.Parallel()
	for name, isolate := range map[string]func(*node){"refused": (*node).CutOff, "silent": (*node).Freeze} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			peer, n := c.join(), c.join(impatient)
			cursor := peer.cursor()
			s := n.Dial()
			s.Subscribe("/**", nil)

			isolate(n)
			peer.Publish("/a", 1)
			if answer := n.Do(http.MethodPost, "/v1/publish/a", 2, "Idempotency-Key", "2"); answer.Status != http.StatusServiceUnavailable {
				t.Fatalf("a publish without a majority: status %d: %s", answer.Status, answer.Frame)
			}
			wantReleased(t, s)
			n.wantUnready()

			n.Heal()
			n.insist("/a", 2) // the first attempt may have arrived late
			n.wantResume(cursor, "recovered /a 1", "recovered /a 2")
			wantHistory([]string{"1", "2"}, peer, n)
		})
	}
}

func TestNothingAcknowledgedIsLostWhenNATSLosesItsMajority(t *testing.T) {
	c := newClusterOn(t, rig.NATSOptions{}, impatient)
	x, y := c.join(), c.join()
	cursor := x.cursor()
	x.insist("/a", 1)
	sockets := []*testkit.Socket{x.Dial(), y.Dial()}

	// The leader stays, and must not acknowledge anything alone.
	leader := c.leader()
	for _, s := range c.nats {
		if s != leader {
			s.Kill()
		}
	}
	if answer := y.Do(http.MethodPost, "/v1/publish/a", 2, "Idempotency-Key", "2"); answer.Status != http.StatusServiceUnavailable {
		t.Fatalf("a publish without a majority: status %d: %s", answer.Status, answer.Frame)
	}
	for i, n := range []*node{x, y} {
		wantReleased(t, sockets[i])
		n.wantUnready()
	}

	leader.Kill()
	for _, s := range c.nats {
		must(t, s.Start())
	}
	y.insist("/a", 2)
	x.insist("/a", 3)
	x.wantResume(cursor, "recovered /a 1", "recovered /a 2", "recovered /a 3")
	wantHistory([]string{"1", "2", "3"}, x, y)
}

func TestNodeLeavesANATSServerThatIsCutOffFromTheOthers(t *testing.T) {
	c := newClusterOn(t, rig.NATSOptions{Linked: true}, patient)
	n := c.join()
	s := n.Dial()
	s.Subscribe("/**", nil)
	n.server(c).CutOff()
	n.Publish("/a", 1)
	testkit.WantOutline(t, []testkit.Frame{s.Next()}, "update /a 1")
}

// server returns the NATS server that the node is connected to.
func (n *node) server(c *cluster) *rig.Server {
	n.t.Helper()
	i := slices.IndexFunc(c.nats, func(s *rig.Server) bool {
		return strings.Contains(testkit.API{T: n.t, URL: s.MonitorURL}.Get("/connz").Raw, n.port()+`"`)
	})
	if i < 0 {
		n.t.Fatalf("no NATS server knows %s", n.Name)
	}
	return c.nats[i]
}

func TestDeathOfTheStreamsLeaderOnlyDelaysAPublish(t *testing.T) {
	c := newClusterOn(t, rig.NATSOptions{}, patient)
	x, y := c.join(), c.join()
	s := y.Dial()
	s.Subscribe("/**", nil)

	c.leader().Kill()
	x.Publish("/a", 1)
	y.Publish("/a", 2)
	testkit.WantOutline(t, []testkit.Frame{s.Next(), s.Next()}, "update /a 1", "update /a 2")
}

// The batch takes longer over the link than a small write may, and each needless copy would slow the next.
func TestLargeBatchOnASlowLinkIsNotMistakenForAnOutage(t *testing.T) {
	c := newCluster(t, patient)
	n := c.join()
	n.Throttle(3 << 19)
	n.Batch(slices.Repeat([]obj{{"subject": "/large", "data": strings.Repeat("x", 511<<10)}}, 4)...)
	if seq := n.Publish("/small", 1); seq != 5 {
		t.Fatalf("the next seq is %d, want 5", seq)
	}
}
