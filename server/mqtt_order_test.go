package server

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

func TestMQTTMessagesKeepTheirOrderWhateverTheirQoS(t *testing.T) {
	const count = 600
	n, pub := startMQTTInMemory(t)
	var readers []mqttReader
	for range 3 { // which share frames
		c := n.mqttReader(packet.Connect{})
		c.subscribe(0, filterAt(1, "a"))
		readers = append(readers, c)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < count; {
		var burst []packet.Packet
		acks := 0
		for end := min(count, i+1+random.IntN(20)); i < end; i++ {
			qos := random.IntN(2)
			burst, acks = append(burst, &packet.Publish{Topic: "a", Payload: fmt.Append(nil, i), QoS: uint8(qos), ID: uint16(qos * (i + 1))}), acks+qos
		}
		pub.Send(burst...)
		for range acks {
			testkit.NextMQTT[*packet.Ack](pub.MQTT)
		}
	}
	for _, c := range readers {
		next := 0
		c.take(func(p *packet.Publish) bool {
			if string(p.Payload) != strconv.Itoa(next) {
				t.Fatalf("got %s in place of %d", outlinePublish(p), next)
			}
			next++
			return next < count
		})
	}
}

func TestMQTTQoS0DoesNotWaitForAClientsAcks(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	c := n.mqttReader(lastingSession("", 1))
	c.subscribe(0, filterAt(1, "a"))
	pub.put(1, "a", "1", false)
	pub.put(1, "a", "2", false)
	pub.put(0, "a", "3", false)
	c.ack(packet.PUBACK, c.want("a=1 q1", "a=3 q0")[0])
	c.want("a=2 q1")
}

func TestMQTTQueueOutlastsAChangeToQoS0AndAReconnect(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	c := n.mqttReader(lastingSession("", 1))
	c.subscribe(0, filterAt(1, "a"))
	pub.put(1, "a", "1", false)
	c.want("a=1 q1")
	pub.put(1, "a", "2", false)
	c.subscribe(0, filterAt(0, "a"))
	c.Disconnect()

	c = n.mqttReader(lastingSession("", 1))
	c.ack(packet.PUBACK, c.want("a=1 q1 dup")[0])
	c.want("a=2 q0")
	pub.put(1, "a", "3", false)
	c.want("a=3 q0")
	c.Ping()
}

func TestMQTTQueueOutlastsTheWideningOfAFilter(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	c := n.mqttReader(lastingSession("", 1))
	c.subscribe(1, filterAt(1, "a/b"))
	pub.put(1, "a/b", "1", false)
	first := c.want("a/b=1 q1 [1]")[0]
	pub.put(1, "a/b", "2", false)
	c.subscribe(2, filterAt(1, "a/#"))
	c.unsubscribe("a/b")
	c.ack(packet.PUBACK, first)
	c.want("a/b=2 q1 [2]")
}
