//go:build unix

package processtest

import (
	"encoding/json"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// need skips the test if err says that this machine lacks something, except in CI.
func need(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s: %v", what, err)
	}
	log.Printf("SKIPPED %s: it needs %s: %v", t.Name(), what, err)
	t.SkipNow()
}

// alone returns a single node that is not yet started. The cluster comes from newRig.
func (c *cluster) alone(bridges ...obj) *node {
	c.t.Helper()
	return c.add(rig.Settings{"bridges": bridges})
}

// useUpSnapshots leaves no room for another subject on a node whose limits.snapshot_bytes is 1KiB.
func (n *node) useUpSnapshots() {
	n.t.Helper()
	n.Publish("/large", strings.Repeat("x", 1<<10))
}

// A bridgeState is the snapshot that says how a source is doing.
type bridgeState struct {
	Node, State, Error      string
	Lag, Published, Skipped int
}

// awaitBridge waits until the state of a bridge, as this node knows it, is one that wanted accepts.
func (n *node) awaitBridge(name, what string, wanted func(bridgeState) bool) (state bridgeState) {
	n.t.Helper()
	eventually(n.t, "the bridge "+name+" "+what, func() bool {
		found := n.Snapshots("/$bridges/" + name + "/state")
		state = bridgeState{}
		return len(found) == 1 && json.Unmarshal(found[0].Data, &state) == nil && wanted(state)
	})
	return state
}

// wantExpiry wants a message to expire after its life, which began between sent and now. Brokers round to seconds.
func wantExpiry(t *testing.T, f testkit.Frame, sent time.Time, life time.Duration) {
	t.Helper()
	if began := time.UnixMilli(f.ExpiresAt).Add(-life); began.Before(sent.Add(-2*time.Second)) || time.Until(began) > 2*time.Second {
		t.Errorf("%s expires at %d, want %s after %d", f.Subject, f.ExpiresAt, life, sent.UnixMilli())
	}
}

func connected(s bridgeState) bool { return s.State == "connected" }
