//go:build unix

package processtest

import (
	"crypto/rand"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

func TestErasureReachesANodeThatWasKilledAndThenTheStream(t *testing.T) {
	c := newCluster(t, impatient, rig.Settings{"cluster.max_age": "1h"})
	x, y, z := c.three()
	user, data := rand.Text(), rand.Text()
	x.Define("c", "/users/**", nil)
	x.Publish("/users/"+user+"/early", data)
	wantEqual(x, y, z)
	z.Kill()
	x.Publish("/users/"+user+"/late", data) // which z will write when it returns, and must erase again
	x.Publish("/users/bob/name", 1)

	erased := x.Erase("/users/" + user + "/**")
	testkit.WantOutline(t, y.Dial().Subscribe("/users/**", nil), "subscribed", "snapshot /users/bob/name 1", "synced full")
	eventually(t, "only the node that is down has the bytes", func() bool {
		progress, rewritten := y.Erasure(erased.ID), 0
		for _, n := range progress.Nodes {
			if n.Rewritten {
				rewritten++
			}
		}
		return rewritten == 2 && progress.State == "rewriting"
	})

	start(z)
	testkit.WantOutline(t, z.Dial().Subscribe("/users/**", obj{"last": 9}), "subscribed", "historical /users/bob/name 1", "synced full")
	z.AwaitCounts("c", testkit.Counts{Pending: 1, Cancelled: 2})
	z.AwaitErasure(erased.ID, "expiring")
	for _, n := range []*node{x, y, z} {
		if files := append(testkit.FilesWith(n.DataDir(), data), testkit.FilesWith(n.DataDir(), user)...); len(files) > 0 {
			t.Errorf("%s still has it in %v", n.Name, files)
		}
	}

	settings := c.stream().CachedInfo().Config
	settings.MaxMsgs, settings.MaxBytes = -1, 1<<10 // as if its time had passed
	eventually(t, "the stream has forgotten it", func() bool {
		_, _ = c.jetStream().UpdateStream(t.Context(), settings) // a node may undo it
		return x.Erasure(erased.ID).State == "done"
	})
}

func TestNodeThatWasPausedThroughAnErasureServesNoneOfIt(t *testing.T) {
	c := newCluster(t, impatient)
	x, y := c.add(), c.add()
	start(x, y)
	x.Publish("/secret", 1)
	wantEqual(x, y)
	s := y.Dial()
	y.Pause()
	x.Erase("/secret")
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/secret", "last": 1})
	y.Resume()
	for {
		f, err := s.TryNext(patiently(t))
		if f.Data != nil {
			t.Fatalf("got %s", f)
		}
		if err != nil || f.Op == "synced" || f.Op == "error" { // it may also leave its cluster
			return
		}
	}
}

func TestErasureOfASingleNodeOutlivesAKill(t *testing.T) {
	n := newRig(t, nil).join()
	data := rand.Text()
	n.Publish("/users/alice", data)
	n.Publish("/users/bob", 1)
	erased := n.Erase("/users/alice")
	n.Kill()

	start(n)
	testkit.WantOutline(t, n.Dial().Subscribe("/users/*", obj{"last": 9}), "subscribed", "historical /users/bob 1", "synced full")
	n.AwaitErasure(erased.ID, "done")
	if files := testkit.FilesWith(n.DataDir(), data); len(files) > 0 {
		t.Errorf("it is still in %v", files)
	}
}
