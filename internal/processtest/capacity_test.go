//go:build unix

package processtest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// batchOf returns a batch with about so many kilobytes of data, which leaves no trace in history.
func batchOf(kilobytes int) []obj {
	batch := make([]obj, kilobytes/100)
	for i := range batch {
		batch[i] = obj{"subject": "/filling", "data": strings.Repeat("x", 100_000), "qos": "standard", "retained": false}
	}
	return batch
}

// wantRejected fails the test unless the batch gets the error, and the node has stayed in its cluster.
func (n *node) wantRejected(batch []obj, code, cause string) {
	n.t.Helper()
	answer := n.Do(http.MethodPost, "/v1/publish", batch)
	if answer.Status == http.StatusOK || answer.Error.Code != code || !strings.Contains(answer.Error.Message, cause) {
		n.t.Fatalf("status %d: %.300s; want %s for %s", answer.Status, answer.Frame, code, cause)
	}
	n.cursor()
	if n.logged("out of the cluster") {
		n.t.Fatalf("%s left its cluster", n.Name)
	}
}

func TestBatchThatTheStreamCannotKeepIsTooLargeAndLeavesNoGap(t *testing.T) {
	c := newCluster(t, patient)
	n := c.join()
	n.Publish("/a", 1)
	c.changeStream(func(s *jetstream.StreamConfig) { s.MaxBytes = 1 << 20 })
	n.wantRejected(batchOf(3000), "too_large", "max_bytes")

	// Each fits, though no two fit one envelope, and three would push the first out of the stream.
	var answers []<-chan testkit.Answer
	for range 24 {
		answers = append(answers, n.later(http.MethodPost, "/v1/publish", batchOf(400)))
	}
	for _, each := range answers {
		if answer := <-each; answer.Status != http.StatusOK {
			t.Fatalf("status %d: %s", answer.Status, answer.Frame)
		}
	}
	n.Publish("/a", 2)
	wantHistory([]string{"1", "2"}, n)
}

func TestBatchOverALoweredMaxPayloadIsTooLarge(t *testing.T) {
	c := newClusterOn(t, rig.NATSOptions{Alone: true}, patient, unmonitored, stated)
	n := c.join()
	c.nats[0].Settings["max_payload"] = 1 << 20
	c.restartNATS(c.nats[0], "always")
	n.insist("/a", 1)
	n.wantRejected(batchOf(3000), "too_large", "max_payload")
	wantHistory([]string{"1"}, n)
}

func TestFullNATSAccountIsNotTakenForAnOutage(t *testing.T) {
	account := func(storage int) obj {
		return obj{"push": obj{"jetstream": obj{"max_file": storage}, "users": []obj{{"user": "push", "password": "push"}}}}
	}
	c := newClusterOn(t, rig.NATSOptions{Alone: true, Settings: obj{"accounts": account(1 << 30), "no_auth_user": "push"}}, patient)
	n, server := c.join(), c.nats[0]
	limitTo := func(storage int) {
		server.Settings["accounts"] = account(storage)
		must(t, server.Reload())
	}
	n.Batch(batchOf(1000)...)

	limitTo(2 << 20)
	eventually(t, "the limit holds", func() bool {
		info, err := c.jetStream().AccountInfo(patiently(t))
		return err == nil && info.Limits.MaxStore == 2<<20
	})
	n.wantRejected(batchOf(2000), "storage_full", "NATS account")
	n.Publish("/a", 1)

	limitTo(1 << 10)
	n.awaitLog("NATS is running, but takes no writes.*storage limit")
	limitTo(1 << 30)
	n.insist("/a", 2)
	wantHistory([]string{"1", "2"}, n)
}
