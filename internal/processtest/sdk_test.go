//go:build unix

package processtest

import (
	"slices"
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
