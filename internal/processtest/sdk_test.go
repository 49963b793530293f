//go:build unix

package processtest

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

func TestSDKFailsOverGivenOnlyAListOfServers(t *testing.T) {
	needSDK(t)
	t.Parallel()
	for delivery, want := range map[string][]string{
		"guaranteed": {"recovered /a 2", "recovered /a 3", "recovered /a 4", "live"},
		"standard":   {"resynced", "snapshot /a 4", "live"},
	} {
		t.Run(delivery, func(t *testing.T) {
			x, y, z := newCluster(t, rig.Settings{"delivery": delivery}).three()
			client := startScript("follow.js", x, z)
			if client.next() != "open "+x.port() {
				x, z = z, x
			}
			client.expect("live")
			y.Publish("/a", 1)
			client.expect("update /a 1")

			must(t, client.cmd.Process.Signal(syscall.SIGSTOP)) // or it could be back before it has missed anything
			x.Kill()
			for data := 2; data <= 4; data++ {
				y.Publish("/a", data)
			}
			z.cursor()
			must(t, client.cmd.Process.Signal(syscall.SIGCONT))

			client.expect("open " + z.port())
			client.expect(want...)
			y.Publish("/a", 5)
			client.expect("update /a 5")
		})
	}
}

func TestRollingRestartLosesNothingAndFailsNoPublish(t *testing.T) {
	needSDK(t)
	x, y, z := newCluster(t).three()
	l := startLoad(x, y, z)
	for _, n := range l.nodes {
		l.awaitProgress(n)
		n.stop()
		start(n)
	}
	l.awaitProgress(z)
	l.finish()
}

func TestClientsKeepTryingWhileEveryNodeIsCutOff(t *testing.T) {
	needSDK(t)
	x, y, z := newCluster(t, impatient).three()
	l := startLoad(x, y, z)
	l.awaitProgress(x)
	for _, n := range l.nodes {
		n.CutOff()
	}
	eventually(t, "no node is ready", func() bool { return !slices.ContainsFunc(l.nodes, (*node).Ready) })
	for _, n := range l.nodes {
		n.Heal()
	}
	l.awaitProgress(x)
	l.finish()
}

// A load is SDK publishers and subscribers, and a keyless HTTP publisher, on every node.
type load struct {
	*script
	nodes []*node
}

func startLoad(nodes ...*node) load {
	l := load{startScript("load.js", nodes...), nodes}
	l.t.Helper()
	l.expect("live")
	return l
}

// awaitProgress waits until a node is ready and has applied some more of the load.
func (l load) awaitProgress(n *node) {
	l.t.Helper()
	const messages = 100
	from := n.memberAt(n).Seq
	eventually(l.t, n.Name+" applies more of the load", func() bool {
		m := n.memberAt(n)
		return m.State == "ready" && m.Seq >= from+messages
	})
}

// finish ends the load, and fails the test unless every SDK publish was acknowledged, and all that
// was acknowledged reached every subscriber once and in order, and is once in the history of every node.
func (l load) finish() {
	t := l.t
	t.Helper()
	must(t, l.input.Close())
	var counts struct{ Acknowledged, Keyless, Failed, Lost, Duplicated, Reordered, Resyncs, Connections int }
	must(t, json.Unmarshal([]byte(l.next()), &counts))
	t.Logf("%+v", counts)
	if counts.Keyless == 0 || counts.Acknowledged == counts.Keyless || counts.Failed+counts.Lost+counts.Duplicated+counts.Reordered+counts.Resyncs > 0 {
		t.Error("a promise was broken")
	}

	awaitReady(l.nodes...)
	history := wantEqual(l.nodes[0], l.nodes[1:]...)
	published, keyless := map[string]int{}, 0
	for _, f := range history {
		if strings.HasPrefix(f.Subject, "/load/keyless/") {
			keyless++
		}
		if published[f.Subject]++; string(f.Data) != strconv.Itoa(published[f.Subject]) {
			t.Fatalf("history has %s in place of number %d", describe(f), published[f.Subject])
		}
	}
	// A keyless publish that failed may have taken effect too.
	if len(history)-keyless != counts.Acknowledged-counts.Keyless || keyless < counts.Keyless {
		t.Errorf("history has %d messages, %d of them keyless", len(history), keyless)
	}
}
