//go:build unix

package processtest

import (
	"bufio"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
)

// mosquittosOwnQueue undoes the harness's larger one.
const mosquittosOwnQueue = "max_queued_messages 1000"

// flood publishes many messages, faster than a device does, and returns when the broker has them.
func (m *mosquitto) flood(count int, message func(i int) packets.Publish) {
	m.t.Helper()
	conn, err := net.Dial("tcp", m.Addr)
	must(m.t, err)
	defer conn.Close()
	must(m.t, conn.SetDeadline(time.Now().Add(patience)))
	in, out := bufio.NewReader(conn), bufio.NewWriter(conn)
	write := func(p packets.Packet) {
		_, err := p.WriteTo(out)
		must(m.t, err)
	}
	write(&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "flood", CleanStart: true, Properties: &packets.Properties{}})
	for i := range count {
		p := message(i)
		p.PacketID, p.Properties = uint16(i%math.MaxUint16+1), &packets.Properties{}
		write(&p)
		if i%500 != 0 && i != count-1 {
			continue
		}
		write(&packets.Pingreq{})
		must(m.t, out.Flush())
		for answered := false; !answered; {
			answer, err := packets.ReadPacket(in)
			must(m.t, err)
			answered = answer.Type == packets.PINGRESP
		}
	}
}

func TestMQTTSourceTakesAllRetainedTopics(t *testing.T) {
	for _, load := range []struct {
		count, size int
		qos         byte
	}{{5_000, 10, 0}, {5_000, 10, 1}, {50_000, 10, 1}, {5_000, 8 << 10, 1}} { // the last is more than sockets and the source hold
		t.Run(fmt.Sprintf("%+v", load), func(t *testing.T) {
			c := newRig(t, nil)
			m := newMosquitto(c, mosquittosOwnQueue).start()
			payload := []byte(strings.Repeat("x", load.size))
			m.flood(load.count, func(i int) packets.Publish {
				return packets.Publish{Topic: fmt.Sprint("r/", i/100, "/", i), QoS: load.qos, Retain: true, Payload: payload}
			})
			n := c.alone(plant(m.Addr, "r/#"))
			start(n)
			s := n.awaitBridge("plant", "has them all", func(s bridgeState) bool { return connected(s) && s.Published >= load.count })
			if s.Published != load.count || s.Skipped != 0 {
				t.Errorf("the bridge has %+v", s)
			}
		})
	}
}

func TestMQTTSourceKeepsTheOrderOfABurstThatOverflowsTheBroker(t *testing.T) {
	const count = 3000
	c := newRig(t, nil)
	m := newMosquitto(c, mosquittosOwnQueue).start()
	n := c.alone(plant(m.Addr, "n", "bulk"))
	start(n)
	n.awaitBridge("plant", "connects", connected)
	bulk := []byte(strings.Repeat("x", 8<<10))
	n.Pause()
	m.flood(count, func(i int) packets.Publish {
		if i%2 == 1 {
			return packets.Publish{Topic: "bulk", QoS: 1, Payload: bulk}
		}
		return packets.Publish{Topic: "n", QoS: 1, Payload: fmt.Append(nil, i/2)}
	})
	n.Resume()
	n.awaitBridge("plant", "reads on", func(s bridgeState) bool { return s.Published > 0 })
	m.device().publish("n", strconv.Itoa(count/2))
	n.wantCount(count/2 + 1)
}

// wantCount waits for the last of so many numbers on /plant/n, and wants none to have come before its predecessor.
func (n *node) wantCount(total int) {
	n.t.Helper()
	eventually(n.t, "the last has arrived", func() bool {
		found := n.Snapshots("/plant/n")
		return len(found) == 1 && string(found[0].Data) == strconv.Itoa(total-1)
	})
	next := 0
	for _, f := range n.History("/plant/n") {
		i, _ := strconv.Atoi(string(f.Data))
		if i > next {
			n.t.Fatalf("%d came before %d", i, next)
		}
		next = max(next, i+1)
	}
}

func TestMQTTSourceKeepsAMessagesExpiry(t *testing.T) {
	c := newRig(t, nil)
	m := newMosquitto(c).start()
	n := c.alone(plant(m.Addr, "#"))
	n.Settings["limits.snapshot_bytes"] = "16KiB"
	start(n)
	n.awaitBridge("plant", "connects", connected)
	d, sent := m.device(), time.Now()
	send := func(topic string, seconds uint32) {
		d.send(paho.Publish{Topic: topic, QoS: 1, Payload: []byte("1"), Properties: &paho.PublishProperties{MessageExpiry: &seconds}})
	}
	send("lasting", 3600)
	n.wantPlant("/lasting 1")
	wantExpiry(t, n.History("/plant/lasting")[0], sent, time.Hour)

	// This one expires while it waits for room.
	n.Publish("/large", strings.Repeat("x", 24<<10)) // the reserve too
	d.publish("first", "1")
	n.awaitPlantError("snapshot_bytes")
	send("brief", 2)
	over := time.Now().Add(4 * time.Second)
	eventually(t, "its time is over", func() bool { return time.Now().After(over) })
	n.Delete("/large")
	d.publish("last", "1")
	n.wantPlant("/lasting 1", "/first 1", "/last 1")
	n.wantPlantNotes("expired before it could be stored")
}

func TestMQTTSourceNotesAnOversizedPacketWithoutHoldingIt(t *testing.T) {
	const size = 100 << 20
	c := newRig(t, nil)
	m := newMosquitto(c).start()
	n := c.alone(plant(m.Addr, "#"))
	start(n)
	n.awaitBridge("plant", "connects", connected)
	before := n.allocated()
	d := m.device()
	d.send(paho.Publish{Topic: "huge", QoS: 1, Payload: make([]byte, size), Properties: &paho.PublishProperties{ContentType: "zeros"}})
	d.publish("small", "1")
	n.wantPlant("/small 1")
	n.wantPlantNotes(fmt.Sprintf(`"origin":"huge","subject":"/plant/huge","reason":"the packet is too large for a message of at most %d bytes (limits.message_bytes)","size":%d`, 512<<10, size))
	if grown := n.allocated() - before; grown > size/2 {
		t.Errorf("the server has allocated %.0f bytes", grown)
	}
}

// allocated returns how many bytes the node has ever allocated.
func (n *node) allocated() float64 {
	n.t.Helper()
	_, rest, _ := strings.Cut(n.metrics(), "\ngo_memstats_alloc_bytes_total ")
	value, _, _ := strings.Cut(rest, "\n")
	total, err := strconv.ParseFloat(value, 64)
	must(n.t, err)
	return total
}
