package server

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/server/mqtt/packet"
)

func TestMQTTRetainedMessagesFollowTheSuback(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	for qos := range uint8(3) {
		pub.put(qos, fmt.Sprint("a/", qos), "kept", true)
	}
	pub.put(1, "a/1", "latest", false)
	pub.put(1, "$a/1", "kept", true)
	c := n.mqttReader(packet.Connect{})
	c.subscribe(7, packet.Subscription{Filter: "+/+", QoS: 1, RetainHandling: packet.SendRetainedIfNew})
	c.want("a/0=kept q0 retain [7]", "a/1=kept q1 retain [7]", "a/2=kept q1 retain [7]")
	c.subscribe(0, packet.Subscription{Filter: "+/+", RetainHandling: packet.SendRetainedIfNew}, filterAt(1, "$share/g/a/#"),
		packet.Subscription{Filter: "a/#", RetainHandling: packet.SendNoRetained})
	c.subscribe(8, filterAt(2, "$a/#"))
	c.want("$a/1=kept q1 retain [8]")
	c.subscribe(0, filterAt(0, "a/#"))
	c.want("a/0=kept q0 retain", "a/1=kept q0 retain", "a/2=kept q0 retain")

	c.Send(&packet.Publish{Topic: "b", Payload: []byte("own"), Retain: true}, subscribePacket(0, filterAt(0, "b")))
	c.wantSuback(0)
	c.want("b=own q0 retain")
}

func (n *node) retainMany(count int) {
	for from := 0; from < count; from += 1000 {
		var batch []obj
		for i := from; i < min(count, from+1000); i++ {
			batch = append(batch, obj{"subject": fmt.Sprintf("/many/%06d", i), "data": i, "retained": true})
		}
		n.Batch(batch...)
	}
}

func TestMQTTManyRetainedMessagesComeOnceAndBeforeNewerOnes(t *testing.T) {
	const count = 1000
	for _, connect := range []packet.Connect{{}, lastingSession("", 1), lastingSession("", 0)} {
		t.Run(fmt.Sprint(connect.ClientID, connect.Properties.ReceiveMaximum), func(t *testing.T) {
			n, pub := startMQTTInMemory(t)
			n.retainMany(count)
			c := n.mqttReader(connect)
			c.subscribe(0, filterAt(1, "many/#"))
			pub.put(1, fmt.Sprintf("many/%06d", count-1), "new", true)
			pub.put(0, fmt.Sprintf("many/%06d", count-2), "new", true)
			next := 0
			c.take(func(p *packet.Publish) bool {
				if outlinePublish(p) != fmt.Sprintf("many/%06d=%d q1 retain", next, next) {
					t.Fatalf("got %s in place %d", outlinePublish(p), next)
				}
				next++
				return next < count-2
			})
			c.wantAnyOrder(fmt.Sprintf("many/%06d=new q0", count-2), fmt.Sprintf("many/%06d=new q1", count-1))
			c.Ping()
		})
	}
}

func TestMQTTRetainedMessagesInFlightSurviveAPowerLoss(t *testing.T) {
	const count = 600
	n, _ := startMQTTInMemory(t)
	n.retainMany(count)
	c := n.mqttReader(lastingSession("", 3))
	c.subscribe(7, filterAt(2, "many/#"))
	got := c.want("many/000000=0 q2 retain [7]", "many/000001=1 q2 retain [7]", "many/000002=2 q2 retain [7]")
	c.receive(got[0])
	c.receive(got[0])
	n.Delete("/many/000002")

	n.disk = n.disk.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
	n.restart()
	c = n.mqttReader(lastingSession("", 2))
	c.ExpectAck(packet.PUBREL, got[0].ID, packet.Success)
	if again := c.want("many/000001=1 q2 dup retain [7]")[0]; again.ID != got[1].ID {
		t.Errorf("the id has changed from %d to %d", got[1].ID, again.ID)
	}
	c.ExpectAck(packet.PUBREL, got[2].ID, packet.Success)
	c.receive(got[1])
	for _, p := range got {
		c.ack(packet.PUBCOMP, p)
	}
	next := 3
	c.take(func(p *packet.Publish) bool {
		if next < count && string(p.Payload) != strconv.Itoa(next) || next == count && (p.Topic != "many/000002" || p.Retain) {
			t.Fatalf("got %s in place %d", outlinePublish(p), next)
		}
		next++
		return next <= count
	})
}

func TestMQTTRetainedMessagesThatWereNeverSentAreNoDuplicates(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	n.retainMany(4)
	c := n.mqttReader(lastingSession("", 1))
	c.subscribe(0, filterAt(1, "many/#"), filterAt(1, "other"))
	c.want("many/000000=0 q1 retain")
	c.Disconnect()

	c = n.mqttReader(lastingSession("", 1))
	c.ack(packet.PUBACK, c.want("many/000000=0 q1 dup retain")[0])
	second := c.want("many/000001=1 q1 retain")[0]
	c.unsubscribe("many/#")
	c.ack(packet.PUBACK, second)
	c.Disconnect()

	c = n.mqttReader(lastingSession("", 1))
	pub.put(1, "other", "1", false)
	c.want("other=1 q1")
}

func TestMQTTErasedRetainedMessagesAreNotSent(t *testing.T) {
	n, _ := startMQTTInMemory(t)
	n.retainMany(3)
	c := n.mqttReader(lastingSession("", 1))
	c.subscribe(0, filterAt(1, "many/#"))
	first := c.want("many/000000=0 q1 retain")[0]
	n.AwaitErasure(n.Erase("/many/000000", "/many/000001").ID, "done")
	c.ack(packet.PUBACK, first)
	c.want("many/000002=2 q1 retain")
}
