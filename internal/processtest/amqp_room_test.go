//go:build unix

package processtest

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// strictCount is several times what fits in the full stores below.
const strictCount = 100

// startStrict starts a node that reads a new quorum queue, which drops a message when it is handed back for the
// second time. It then sends messages with a subject each, and returns the lines that history must come to have.
func (c rabbitClient) startStrict(n *node, queue string, withIDs bool) (want []string) {
	c.t.Helper()
	must(c.t, c.ExchangeDeclare(queue, "topic", true, false, false, false, nil))
	_, err := c.QueueDeclare(queue, true, false, false, false, amqp091.Table{"x-queue-type": "quorum", "x-delivery-limit": 1})
	must(c.t, err)
	must(c.t, c.QueueBind(queue, "#", queue, false, nil))
	start(n)
	if n.Settings["limits.snapshot_bytes"] != nil {
		n.useUpSnapshots()
	}
	for i := range strictCount {
		m := amqpMessage("", fmt.Sprint(i))
		if withIDs {
			m.MessageId = fmt.Sprint(i)
		}
		must(c.t, c.Publish(queue, fmt.Sprint("in.", i), false, false, m))
		want = append(want, fmt.Sprintf("/in/%d %d", i, i))
	}
	return want
}

// awaitLeftAlone waits until the bridge says why it does not read, and all that it has not stored is back in the queue.
func (c rabbitClient) awaitLeftAlone(n *node, queue, why string) {
	c.t.Helper()
	n.awaitBridge("rabbit", "waits for room", func(s bridgeState) bool { return s.State == "failing" && strings.Contains(s.Error, why) })
	eventually(c.t, "the queue has all that is not stored, and no reader", func() bool {
		state := c.state(queue)
		return state.Consumers == 0 && state.Messages+len(n.History("/in/*")) == strictCount
	})
}

func (r *rabbit) fullStoreSpendsNoDeliveries(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		setting, full, roomy, why string
		withIDs                   bool
	}{
		{"limits.free_disk_bytes", "1000000GiB", "1MiB", "disk", false},
		{"limits.snapshot_bytes", "1KiB", "64MiB", "snapshot_bytes", false},
		{"history.idempotency_bytes", "1KiB", "1MiB", "idempotency keys", true},
	} {
		t.Run(c.setting, func(t *testing.T) {
			cluster, app := newRig(t, nil), r.client(t)
			n := cluster.alone(r.bridge(obj{"read": []string{c.setting}}))
			n.Settings[c.setting] = c.full
			want := app.startStrict(n, c.setting, c.withIDs)
			app.awaitLeftAlone(n, c.setting, c.why)
			for range 2 {
				n.stop()
				start(n)
				n.awaitLog("cannot read its source")
				app.awaitLeftAlone(n, c.setting, c.why)
			}
			n.stop()
			n.Settings[c.setting] = c.roomy
			start(n)
			wantAMQPLines(t, awaitAMQPHistory(n, "/in/*", strictCount), want...)
			n.stop()
			r.awaitAllAcknowledged(t, c.setting)
		})
	}
}

// Keys expire a few at a time, so the store is full again and again.
func (r *rabbit) roomThatComesInPartsSpendsNoDeliveries(t *testing.T) {
	c, app := newRig(t, []rig.Settings{{"history.idempotency_bytes": "2KiB", "history.idempotency_window": "1s"}}), r.client(t)
	n := c.alone(r.bridge(obj{"read": []string{"parts"}}))
	want := app.startStrict(n, "parts", true)
	wantAMQPLines(t, awaitAMQPHistory(n, "/in/*", strictCount), want...)
	n.awaitBridge("rabbit", "has recovered", connected)
}

func (r *rabbit) longOutageSpendsNoTimeouts(t *testing.T) {
	c, app := newRig(t, nil), r.client(t)
	timeOutAfter := func(ms int) { r.call(t, fmt.Sprintf("application set_env [rabbit,consumer_timeout,%d]", ms)) }
	r.call(t, "application set_env [rabbit,channel_tick_interval,100]")
	app.declare("clock")
	app.send("clock", "tick", amqpMessage("", "1"))
	timeOutAfter(1000)
	defer timeOutAfter(1_800_000)

	n := c.alone(r.bridge(obj{"read": []string{"slow"}}))
	n.Settings["limits.snapshot_bytes"] = "1KiB"
	want := app.startStrict(n, "slow", false)
	n.awaitLog("cannot read its source")
	for range 3 { // the outage lasts until a client that holds a message has been timed out so often
		holder := r.client(t)
		_, err := holder.Consume("clock", "", false, false, false, false, nil)
		must(t, err)
		eventually(t, "the broker times a delivery out", holder.IsClosed)
	}
	app.awaitLeftAlone(n, "slow", "snapshot_bytes")

	n.stop()
	timeOutAfter(1_800_000)
	n.Settings["limits.snapshot_bytes"] = "64MiB"
	start(n)
	wantAMQPLines(t, awaitAMQPHistory(n, "/in/*", strictCount), want...)
}

func (r *rabbit) nodesThatCannotStoreLeaveTheQueueToAnother(t *testing.T) {
	c, app := newCluster(t, impatient), r.client(t)
	app.declare("outage")
	settings := rig.Settings{"bridges": []obj{r.bridge(obj{"read": []string{"outage"}})}}
	n := c.join(settings)
	n.awaitBridge("rabbit", "is connected", connected)

	n.CutOff()
	eventually(t, "the node leaves the queue", func() bool { return app.state("outage").Consumers == 0 })
	app.send("outage", "in", amqpMessage("", "1"))
	// Its disk is too full for publishes, but not so full that it leaves the cluster.
	var disk syscall.Statfs_t
	must(t, syscall.Statfs(n.DataDir(), &disk))
	full := c.join(settings, rig.Settings{"limits.free_disk_bytes": fmt.Sprint(2*disk.Bavail*uint64(disk.Bsize)>>20, "MiB")})
	full.awaitLog("cannot read its source.*disk")
	wantAMQPLines(t, awaitAMQPHistory(c.join(settings), "/in", 1), "/in 1")
}
