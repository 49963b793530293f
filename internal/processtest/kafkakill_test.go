//go:build unix

package processtest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// readsOn waits until the bridge k has published some more of a flow.
func (n *node) readsOn() {
	n.t.Helper()
	head := n.Publish("/head", 0)
	eventually(n.t, "more records arrive", func() bool {
		head++ // for this probe
		return n.Publish("/head", 0) > head+300
	})
}

// wantFlow fails the test unless history has each number of a flow once, and in its partition's order.
func (n *node) wantFlow(topic string, sent int) {
	n.t.Helper()
	history := slices.Concat(n.History("/"+topic+"/0"), n.History("/"+topic+"/1"), n.History("/"+topic+"/2"))
	next := [3]int{0, 1, 2}
	for _, f := range history {
		number, err := strconv.Atoi(string(f.Data))
		must(n.t, err)
		if number != next[number%3] {
			n.t.Fatalf("%s has %d where %d is due", f.Subject, number, next[number%3])
		}
		next[number%3] += 3
	}
	if len(history) != sent {
		n.t.Fatalf("%d of %d records arrived", len(history), sent)
	}
	n.t.Logf("%s has each of %d records once", n.Name, sent)
}

func kafkaSurvivesKilledNode(t *testing.T, k *kafkaServer) {
	n, u := newRig(t, nil).alone(k.bridge(nil, "crashes")), k.user(t)
	u.create("crashes", 3)
	start(n)
	end := u.flow("crashes")
	for range 5 {
		n.readsOn()
		n.Kill()
		start(n)
	}
	sent := end()
	n.caughtUp(sent, 0)
	n.wantFlow("crashes", sent)
}

func kafkaSourceIsTakenOver(t *testing.T, k *kafkaServer) {
	c, u := newCluster(t, rig.Settings{"bridges": []obj{k.bridge(nil, "shared")}}), k.user(t)
	u.create("shared", 3)
	x, y, z := c.three()
	nodes := []*node{x, y, z}
	x.awaitBridge("k", "is connected", connected)
	end := u.flow("shared")
	x.readsOn()

	first := x.awaitBridge("k", "is connected", connected).Node
	reader := slices.IndexFunc(nodes, func(n *node) bool { return strings.HasSuffix(first, n.port()) })
	nodes[reader].Kill()
	killed := time.Now()
	nodes = slices.Delete(nodes, reader, reader+1)
	nodes[0].awaitBridge("k", "is taken over", func(s bridgeState) bool { return connected(s) && s.Node != first })
	t.Logf("another node read after %.1f s", time.Since(killed).Seconds())

	sent := end()
	for _, n := range nodes {
		n.caughtUp(sent, 0)
		n.wantFlow("shared", sent)
	}
}

// A broker that hangs takes connections, as this listener does, and closes none.
func kafkaSilenceIsAFailure(t *testing.T, k *kafkaServer) {
	c := newRig(t, nil)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	n := c.alone(k.bridge(obj{"servers": []string{silent.Addr().String()}}, "any"))
	start(n)
	n.Define("out", "/any", obj{"max_attempts": 1, "bridge": obj{"name": "k"}})
	n.Publish("/any", 1)
	n.awaitBridge("k", "fails", func(s bridgeState) bool { return s.State == "failing" })
	n.awaitLog("sink is failing")
	if dead := n.DeadLetters("out"); len(dead) > 0 {
		t.Errorf("the silence cost an attempt: %+v", dead)
	}
	n.stop()
}

// One outage serves three promises: a source loses and repeats nothing, a sink loses
// nothing and spends no attempt, and a log that comes back shorter is noticed.
func kafkaSurvivesKilledBroker(t *testing.T, k *kafkaServer) {
	c, u := newRig(t, nil), k.user(t)
	n, watcher := c.alone(k.bridge(nil, "outage")), c.alone(k.bridge(nil, "torn"))
	u.create("outage", 3)
	u.create("copy", 3)
	u.create("torn", 1)
	start(n, watcher)
	n.Define("copy", "/outage/*", obj{"start": "oldest", "ordered": false, "max_attempts": 1, "backoff": obj{"initial_ms": 100, "max_ms": 500}, "bridge": obj{"name": "k", "topic": "copy"}})

	segment := filepath.Join(k.DataDir(), "torn-0", "00000000000000000000.log")
	u.send("torn", 0, "1")
	kept, err := os.Stat(segment)
	must(t, err)
	u.send("torn", 0, "2", "3")
	watcher.caughtUp(3, 0)
	watcher.stop()

	end := u.flow("outage")
	n.readsOn()
	k.Kill()
	killed := time.Now()
	n.awaitBridge("k", "fails", func(s bridgeState) bool { return s.State == "failing" && s.Error != "" })
	t.Logf("the source was failing after %.1f s", time.Since(killed).Seconds())
	n.Publish("/outage/meanwhile", -1)
	n.awaitLog("sink is failing")

	must(t, os.Truncate(segment, kept.Size()))
	boot(t, k.Broker)
	n.readsOn()
	sent := end()
	n.caughtUp(sent, 0)
	n.wantFlow("outage", sent)

	// The log has grown past the mark again, so only the leader's epoch can tell.
	k.user(t).send("torn", 0, "4", "5", "6")
	start(watcher)
	watcher.caughtUp(6, 1)
	watcher.wantFromKafka("/torn", "1", "2", "3", "4", "5", "6")
	watcher.wantKafkaNotes("^torn/0: the log was truncated.* offset 1 instead of 3")

	eventually(t, "the sink is done", func() bool { c := n.Counts("copy"); return c.Acked+c.DeadLetters == sent+1 })
	if dead := n.DeadLetters("copy"); len(dead) > 0 {
		t.Fatalf("the outage left %d dead letters, such as %+v", len(dead), dead[0])
	}
	ids := map[string]string{} // by value
	copies := k.records(t, "copy", func(records []*kgo.Record) bool {
		for _, r := range records {
			id := fmt.Sprint(r.Headers)
			if earlier, repeated := ids[string(r.Value)]; repeated && earlier != id {
				t.Fatalf("the copies of %s have different headers", r.Value)
			}
			ids[string(r.Value)] = id
		}
		return len(ids) == sent+1
	})
	t.Logf("the sink delivered %d messages in %d records", len(ids), len(copies))
}
