//go:build unix

package processtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// amqpStream is how many messages go each way in a test that kills something.
const amqpStream = 2000

// fill makes a queue with the numbers below amqpStream, each with an id.
func (c rabbitClient) fill(queue string) {
	c.t.Helper()
	c.declare(queue)
	messages := make([]amqp091.Publishing, amqpStream)
	for i := range messages {
		messages[i] = amqpMessage(fmt.Sprint("id", i), fmt.Sprint(i))
	}
	c.send(queue, "in", messages...)
}

// startStreams returns a node in the middle of reading one queue and of sending to another.
func (r *rabbit) startStreams(c *cluster, in, out string) (*node, *amqpRelay) {
	app, relay := r.client(c.t), newAMQPRelay(c.t, r.Addr)
	app.declare(out)
	app.fill(in)
	relay.Freeze(true)
	n := c.alone(r.bridge(obj{"read": []string{in}, "servers": []string{relay.Addr()}}))
	start(n)
	n.Define("out", "/out", obj{"ordered": false, "backoff": obj{"initial_ms": 50, "max_ms": 500}, "bridge": obj{"name": "rabbit", "exchange": out}})
	for part := range slices.Chunk(make([]obj, amqpStream), 500) {
		for i := range part {
			part[i] = obj{"subject": "/out", "data": 1}
		}
		n.Batch(part...)
	}
	relay.Freeze(false)
	eventually(c.t, "both streams flow", func() bool { return n.Counts("out").Acked > 0 && len(n.History("/in")) > amqpAcksKept })
	c.t.Logf("interrupted at about %d in and %d out", len(n.History("/in")), n.Counts("out").Acked)
	return n, relay
}

// wantEachOnce fails the test unless all that fill sent arrives, and nothing twice.
func (r *rabbit) wantEachOnce(n *node, queue string) {
	t := n.t
	t.Helper()
	n.awaitBridge("rabbit", "has read the queue", func(s bridgeState) bool { return connected(s) && s.Lag == 0 })
	awaitAMQPHistory(n, "/in", amqpStream)
	r.client(t).send(queue, "end", amqpMessage("end", "1")) // behind any that come again
	awaitAMQPHistory(n, "/end", 1)
	all := awaitAMQPHistory(n, "/in", amqpStream)
	distinct := len(slices.Compact(slices.Sorted(slices.Values(all))))
	t.Logf("in: %d sent, %d arrived, %d distinct", amqpStream, len(all), distinct)
	if len(all) != amqpStream || distinct != amqpStream {
		t.Error("the messages did not arrive exactly once")
	}
}

func (r *rabbit) wantEachSent(n *node, queue string) {
	t := n.t
	t.Helper()
	eventually(t, "all are sent", func() bool { return n.Counts("out") == testkit.Counts{Acked: amqpStream} })
	all, ids := r.client(t).drain(queue), map[string]bool{}
	for _, d := range all {
		ids[d.MessageId] = true
	}
	t.Logf("out: %d sent, %d arrived, %d distinct", amqpStream, len(all), len(ids))
	if len(ids) != amqpStream {
		t.Error("messages were lost")
	}
}

func (r *rabbit) killedNodeLosesNothing(t *testing.T) {
	n, relay := r.startStreams(newRig(t, nil), "node-in", "node-out")
	n.Kill()
	relay.Cut()
	relay.heal()
	start(n)
	r.wantEachOnce(n, "node-in")
	r.wantEachSent(n, "node-out")
}

func (r *rabbit) killedBrokerLosesNothing(t *testing.T) {
	n, relay := r.startStreams(newRig(t, nil), "broker-in", "broker-out")
	r.Kill()
	relay.heal()
	n.awaitBridge("rabbit", "fails", func(s bridgeState) bool { return s.State == "failing" })
	n.Publish("/still/serving", 1)
	r.start(t)
	r.wantEachOnce(n, "broker-in")
	r.wantEachSent(n, "broker-out")
}

func (r *rabbit) anotherNodeTakesOver(t *testing.T) {
	c, relay := newCluster(t), newAMQPRelay(t, r.Addr)
	app := r.client(t)
	app.declare("shared")
	settings := rig.Settings{"bridges": []obj{r.bridge(obj{"read": []string{"shared"}, "servers": []string{relay.Addr()}})}}
	x, y := c.join(settings), c.join(settings)
	const reads = "a bridge reads its source"
	eventually(t, "a node reads", func() bool { return x.logged(reads) || y.logged(reads) })
	if !x.logged(reads) {
		x, y = y, x
	}

	app.fill("shared")
	eventually(t, "the stream flows", func() bool { return len(y.History("/in")) > amqpAcksKept })
	x.Kill()
	relay.Cut()
	killed, read := time.Now(), len(y.History("/in"))
	relay.heal()
	y.awaitLog(reads)
	t.Logf("killed at %d, and taken over after %s", read, time.Since(killed))
	r.wantEachOnce(y, "shared")
}

func (r *rabbit) fullStoreLeavesMessagesInQueues(t *testing.T) {
	c, app := newRig(t, []rig.Settings{{"history.idempotency_bytes": "1KiB"}}), r.client(t)
	app.fill("full")
	n := c.alone(r.bridge(obj{"read": []string{"full"}}))
	start(n)
	const prefetch, keys = 512, 10
	n.awaitBridge("rabbit", "shows its lag", func(s bridgeState) bool {
		return s.State == "failing" && strings.Contains(s.Error, "idempotency keys") && s.Lag == amqpStream-s.Published
	})
	if left := app.state("full").Messages; left < amqpStream-prefetch-keys {
		t.Errorf("only %d messages are left in the queue", left)
	}
	stored := len(n.History("/in"))
	n.stop()
	eventually(t, "the queue has all that was not stored", func() bool { return app.state("full").Messages == amqpStream-stored })
}

func (r *rabbit) blockingBrokerCostsNoAttempt(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	app.declare("blocked")
	n := r.node(c)
	settings := obj{"ordered": false, "max_attempts": 1, "ack_timeout_ms": 2000, "backoff": obj{"initial_ms": 50}, "bridge": obj{"name": "rabbit", "exchange": "blocked"}}
	n.Define("out", "/out", settings)

	r.call(t, "vm_memory_monitor set_vm_memory_high_watermark [0]")
	relieve := func() { r.call(t, "vm_memory_monitor set_vm_memory_high_watermark [0.4]") }
	defer relieve()
	eventually(t, "the broker raises its alarm", func() bool { return strings.Contains(r.Log(), "Publishers will be blocked") })
	const count = 24 // more bytes than the sockets hold, so writes block too
	for range count {
		n.Publish("/out", strings.Repeat("x", 400<<10))
	}
	eventually(t, "the consumer says why it waits", func() bool {
		return strings.Contains(n.Get(testkit.ConsumerPath("out")).Raw, "blocks publishers: low on memory")
	})
	settings["ack_timeout_ms"] = patience.Milliseconds()
	n.Define("out", "/out", settings)
	relieve()
	eventually(t, "all are sent", func() bool { return n.Counts("out") == testkit.Counts{Acked: count} })
}
