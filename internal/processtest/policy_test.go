//go:build unix

package processtest

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// briefRule lets a test see that the sweeps are at work.
var briefRule = obj{"match": "/brief", "max_age": "1ms"}

// awaitSweeps returns once retention has had its chance. Every member must have [briefRule].
func (n *node) awaitSweeps() {
	n.t.Helper()
	for range 3 {
		n.Publish("/brief", 0)
		eventually(n.t, "the sweeps have passed", func() bool { return len(n.History("/brief")) == 0 })
	}
}

func TestNodeWhoseSettingsDifferTakesNothingFromTheOthers(t *testing.T) {
	c := newCluster(t, rig.Settings{"history.max_age": "90d", "subjects": []obj{briefRule}})
	strict := rig.Settings{
		"history.max_age": "1s", "history.max_bytes": "1KiB", "history.idempotency_window": "1s", "cluster.max_age": "1h", "cluster.max_bytes": "64MiB",
		"subjects": []obj{briefRule, {"match": "/billing/*", "max_age": "1ms", "max_messages": 1, "snapshot_ttl": "1ms", "qos": "standard", "retained": false}},
	}
	lenient := c.join()
	lenient.Publish("/billing/a", strings.Repeat("x", 2000))
	odd := c.join(strict)
	keyed := obj{"subject": "/billing/a", "data": 2, "idempotency_key": "k", "idempotency_ttl_ms": 3_600_000}
	odd.Batch(keyed)
	wantKept := func() {
		t.Helper()
		odd.awaitSweeps()
		history, snapshots, stream := odd.History("/billing/*"), odd.Snapshots("/billing/*"), c.stream().CachedInfo().Config
		if len(history) != 2 || len(snapshots) != 1 || string(snapshots[0].Data) != "2" || !odd.Batch(keyed)[0].Duplicate {
			t.Fatalf("%d messages are left, and the snapshots %.200v", len(history), snapshots)
		}
		if stream.MaxAge != 72*time.Hour || stream.MaxBytes != 128<<20 {
			t.Fatalf("the stream keeps %s and %d bytes", stream.MaxAge, stream.MaxBytes)
		}
	}
	wantKept()
	lenient.awaitLog("the settings of .*" + odd.port() + " differ .*history.max_age.*subjects")
	if shown := lenient.memberAt(odd).Differs; !slices.Contains(shown, "subjects") || lenient.memberAt(lenient).Differs != nil {
		t.Errorf("the odd node differs in %q", shown)
	}

	// A member counts while it is stopped, too.
	lenient.stop()
	odd.stop()
	start(odd)
	wantKept()

	// Once it has the new settings as well, they apply. It is the same member under another address.
	moved := c.add(strict, rig.Settings{"data_dir": lenient.DataDir()})
	start(moved)
	eventually(t, "the new settings apply", func() bool {
		return len(odd.History("/billing/*")) == 0 && c.stream().CachedInfo().Config.MaxAge == time.Hour
	})
	if seq := odd.Publish("/billing/b", 3); seq != 0 || odd.memberAt(odd).Differs != nil {
		t.Errorf("a publish got seq %d, and the node differs in %q", seq, odd.memberAt(odd).Differs)
	}
}

func TestRemovedMemberNoLongerHoldsHistory(t *testing.T) {
	c := newCluster(t)
	lenient, strict := c.join(), c.join(rig.Settings{"history.max_age": "1ms"})
	lenient.Publish("/a", 1)
	address := strict.memberAt(lenient).Address
	lenient.stop()
	if answer := strict.Do(http.MethodDelete, "/v1/admin/nodes/nobody:1", nil); answer.Status != http.StatusNotFound || len(strict.History("/a")) != 1 {
		t.Fatalf("removing a stranger: %d %s", answer.Status, answer.Frame)
	}
	if out, err := strict.Run(patiently(t), "cluster", "remove", address); err == nil || !strings.Contains(out, "keep more") {
		t.Fatalf("removing the member that holds history: %v\n%s", err, out)
	}
	strict.command("cluster", "remove", address, "--force")
	eventually(t, "the strict settings apply", func() bool { return len(strict.History("/a")) == 0 })
}

func TestRequestIsAnsweredThroughAnyNode(t *testing.T) {
	c := newCluster(t, patient)
	x, y := c.join(), c.join()
	y.Freeze()
	x.Batch(obj{"subject": "/ask", "data": 1, "qos": "standard", "reply_to": "/$inbox/root/1"})
	bob := &node{Node: y.Node, API: y.As(token(t, "bob", obj{"subscribe": []string{"/ask"}})), t: t}
	answers := bob.later(http.MethodPost, "/v1/publish/$inbox/root/1", 2)
	x.Publish("/a", 1)
	y.Heal()
	if answer := <-answers; answer.Status != http.StatusOK {
		t.Errorf("a node that had yet to apply the request answered %d %s", answer.Status, answer.Frame)
	}
	if answer := bob.Do(http.MethodPost, "/v1/publish/$inbox/root/2", 2); answer.Status != http.StatusForbidden {
		t.Errorf("an answer to nothing got %d", answer.Status)
	}
}
