//go:build unix

package processtest

import (
	"slices"
	"strings"
	"testing"
)

func TestReloadedSettingsCountInTheClusterAsARestartedNodesDo(t *testing.T) {
	c := newCluster(t, patient)
	x, y := c.join(), c.join()
	open := y.Dial()
	open.Subscribe("/a", obj{"snapshot": "none"})

	rules := []obj{{"match": "/a", "qos": "standard"}}
	y.Settings["subjects"] = rules
	must(t, y.Reload())
	eventually(t, "the other node knows of the rules", func() bool { return slices.Equal(x.memberAt(y).Differs, []string{"subjects"}) })
	if seq := y.Publish("/a", 1); seq == 0 {
		t.Error("one node's rules made a message standard")
	}
	x.Settings["subjects"] = rules
	x.command("reload")
	eventually(t, "the rules apply", func() bool { return y.Publish("/a", 2) == 0 })
	open.Send(obj{"op": "ping"})
	open.Until("pong")

	// Each step waits, since it needs the other node to have been heard lately.
	const next = "the next secret of this cluster, long enough"
	first := y.Settings["auth.secret"]
	eventually(t, "a node refuses to give up the last secret that it shares", func() bool {
		y.Settings["auth.secret"], y.Settings["auth.previous_secret"] = next, first
		y.command("reload")
		delete(y.Settings, "auth.previous_secret")
		out, err := y.Run(patiently(t), "reload")
		return err != nil && strings.Contains(out, "share no auth key")
	})
	x.Settings["auth.secret"] = next
	eventually(t, "the other node has heard of the new secret", func() bool {
		_, err := x.Run(patiently(t), "reload", "--token", x.Token)
		return err == nil
	})
}
