package server

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// mqttNumber returns a publish whose payload, and id if it needs one, are the number.
func mqttNumber(topic string, qos uint8, number int) *packet.Publish {
	p := &packet.Publish{Topic: topic, QoS: qos, Payload: fmt.Append(nil, number)}
	if qos > 0 {
		p.ID = uint16(number)
	}
	return p
}

func (n *node) writerOf(patterns ...subject.Pattern) packet.Connect {
	return *loginWith(token(n.t, "writer", grant.Grant{Publish: subject.NewSet(patterns...)}, time.Hour))
}

func TestMQTTAcksMeanDurableAndKeepTheirOrderAroundRefusals(t *testing.T) {
	t.Parallel()
	var gate syncGate
	n := startNodeOn(t, gate.disk(), withMQTT)
	lasting := n.writerOf("/a/**")
	lasting.Properties.SessionExpiry = packet.Some[uint32](60)
	c := n.connectMQTT(packet.V5, lasting)
	large := &packet.Publish{Topic: "a/b", QoS: 1, ID: 6, Payload: []byte(`"` + strings.Repeat("x", 512<<10-30) + `"`)}
	release := gate.hold(t, func() {
		c.Send(mqttNumber("a/b", 1, 1), mqttNumber("a/b", 2, 2), mqttNumber("b", 1, 3), mqttNumber(strings.Repeat("a", 600), 2, 4), mqttNumber("a/b", 1, 5))
	})
	c.Ping()
	release()
	c.Send(large)
	c.ExpectAck(packet.PUBACK, 1, packet.Success)
	c.ExpectAck(packet.PUBREC, 2, packet.Success)
	if text := c.ExpectAck(packet.PUBACK, 3, packet.NotAuthorized).Properties.ReasonString; !strings.HasPrefix(text, "this token may not") {
		t.Errorf("the refusal says %q", text)
	}
	c.ExpectAck(packet.PUBREC, 4, packet.TopicNameInvalid)
	c.ExpectAck(packet.PUBACK, 5, packet.Success)
	c.ExpectAck(packet.PUBACK, 6, packet.QuotaExceeded)

	repeat := mqttNumber("a/b", 2, 2)
	repeat.Dup = true
	c.Send(repeat)
	c.ExpectAck(packet.PUBREC, 2, packet.Success)
	release = gate.hold(t, func() { c.Send(&packet.Ack{Type: packet.PUBREL, ID: 2}, &packet.Ack{Type: packet.PUBREL, ID: 77}) })
	c.Ping()
	release()
	c.ExpectAck(packet.PUBCOMP, 2, packet.Success)
	c.ExpectAck(packet.PUBCOMP, 77, packet.PacketIdentifierNotFound)
	wantValues(t, n.History("/**"), "/a/b 1", "/a/b 2", "/a/b 5")

	for _, asked := range []packet.Properties{{RequestProblemInformation: packet.Some[byte](0)}, {MaximumPacketSize: 60}} {
		connect := n.writerOf("/a/**")
		connect.Properties = asked
		c := n.connectMQTT(packet.V5, connect)
		c.Send(mqttNumber("b", 1, 1))
		if text := c.ExpectAck(packet.PUBACK, 1, packet.NotAuthorized).Properties.ReasonString; text != "" {
			t.Errorf("with %+v the refusal says %q", asked, text)
		}
	}
}

func TestMQTTRefusalSparesItsNeighboursOrClosesTheConnection(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT)
	n.Define("full", "/full", obj{"max_bytes": 1})
	watcher := n.Dial()
	watcher.Subscribe("/a", nil)

	c := n.connectMQTT(packet.V5, n.writerOf("/a", "/full"))
	named, aliased := mqttNumber("a", 0, 1), mqttNumber("", 0, 3)
	named.Properties.TopicAlias, aliased.Properties.TopicAlias = 64, 64
	c.Send(named, mqttNumber("b", 0, 2), aliased, mqttNumber("full", 1, 4), mqttNumber("a", 1, 5))
	c.ExpectAck(packet.PUBACK, 4, packet.QuotaExceeded)
	c.ExpectAck(packet.PUBACK, 5, packet.Success)
	wantUpdates(t, watcher, "/a 1", "/a 3", "/a 5")

	for _, refused := range []*packet.Publish{mqttNumber("b", 0, 7), mqttNumber("b", 1, 7)} {
		c = n.connectMQTT(packet.V311, n.writerOf("/a"))
		c.Send(mqttNumber("a", 1, 6), refused, mqttNumber("a", 1, 8))
		c.ExpectAck(packet.PUBACK, 6, packet.Success)
		c.ExpectClosed()
	}
	c = n.connectMQTT(packet.V311, n.writerOf("/full"))
	c.Send(mqttNumber("full", 1, 1))
	c.ExpectClosed()
	n.Publish("/a", 9)
	wantUpdates(t, watcher, "/a 6", "/a 6", "/a 9")
	testkit.Eventually(t, "the log says why", func() bool {
		return strings.Contains(n.log.String(), `msg="closed an MQTT connection" reason=0x87 error="this token may not publish`)
	})
}

func TestMQTTClientOverARateIsToldOrHeldBack(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(*config.Config){
		"user":   withLimits(func(l *config.Limits) { l.PublishRate = 20 }),
		"tenant": withBudgets(config.Budget{Match: "/{tenant}/**", PublishRate: 20}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t, withMQTT, limit)
			old, began := n.connectMQTT(packet.V311, packet.Connect{CleanStart: true}), time.Now()
			const count = 30
			for i := 1; i <= count; i++ {
				old.Send(mqttNumber("t/a", 0, i))
			}
			old.Publish(*mqttNumber("t/a", 1, count+1))
			if took := time.Since(began); took < 400*time.Millisecond {
				t.Errorf("%d publishes at 20 a second took %v", count, took)
			}
			n.awaitStats(map[string]float64{"published_total": count + 1})

			c := n.connectMQTT(packet.V5, packet.Connect{})
			testkit.Eventually(t, "a publish is refused", func() bool {
				c.Send(mqttNumber("t/a", 1, 1), mqttNumber("t/a", 1, 2), mqttNumber("t/a", 1, 3))
				c.Next()
				c.Next()
				ack := testkit.NextMQTT[*packet.Ack](c)
				return ack.Reason == packet.QuotaExceeded && strings.Contains(ack.Properties.ReasonString, "publish_rate")
			})
		})
	}
}

func TestMQTTReceiveMaximumCountsWhatIsUnanswered(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT)
	c := n.connectMQTT(packet.V5, packet.Connect{})
	const maximum = 1024
	var publishes []packet.Packet
	for i := 1; i <= maximum; i++ {
		publishes = append(publishes, mqttNumber("a", 2, i))
	}
	c.Send(append(publishes, publishes[0])...)
	for i := range maximum + 1 {
		c.ExpectAck(packet.PUBREC, uint16(i%maximum+1), packet.Success)
	}
	c.Send(&packet.Ack{Type: packet.PUBREL, ID: 1})
	c.ExpectAck(packet.PUBCOMP, 1, packet.Success)
	c.Publish(*mqttNumber("a", 1, 1))
	c.Send(mqttNumber("a", 2, 1), mqttNumber("a", 1, maximum+1))
	c.ExpectAck(packet.PUBREC, 1, packet.Success)
	c.ExpectEnd(packet.ReceiveMaximumExceeded)
}

func TestMQTTPublishesOfAClientThatHasLeftTakeEffectBeforeItsWill(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT)
	for name, last := range map[string][]packet.Packet{
		"lost": nil, "orderly": {new(packet.Disconnect), mqttNumber("orderly", 1, 1)}, "willing": {&packet.Disconnect{Reason: packet.DisconnectWithWill}},
	} {
		connect := loginWith(n.Token)
		connect.ClientID, connect.Will = name, &packet.Will{Topic: name, QoS: 1, Payload: []byte("0")}
		packets, want := []packet.Packet{connect}, []string{}
		for i := 1; i <= 500; i++ {
			packets, want = append(packets, mqttNumber(name, 1, i)), append(want, fmt.Sprintf("/%s %d", name, i))
		}
		c := n.dialMQTT(packet.V5)
		c.Send(append(packets, last...)...)
		c.Cut() // so the server's writes fail
		if name != "orderly" {
			want = append(want, "/"+name+" 0")
		}
		n.awaitHistory("/"+name, len(want))
		n.awaitStats(map[string]float64{"mqtt_sessions": 0, "connections": 0})
		wantValues(t, n.History("/"+name), want...)
	}

	c := n.connectMQTT(packet.V311, packet.Connect{CleanStart: true})
	c.Send(mqttNumber("a", 1, 1))
	_ = c.Conn.(*net.TCPConn).CloseWrite()
	c.ExpectAck(packet.PUBACK, 1, packet.Success)
	c.ExpectClosed()
}

func TestMQTTPublishBehindAStalledRequestOutlastsItsConnection(t *testing.T) {
	t.Parallel()
	var gate syncGate
	n := startNodeOn(t, gate.disk(), withMQTT)
	c := n.connectMQTT(packet.V5, n.writerOf("/a"))
	release := gate.hold(t, func() { c.Send(mqttNumber("a", 1, 1), mqttNumber("b", 1, 2)) })
	c.Ping()
	c.Send(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: "a"}}}, mqttNumber("a", 1, 3))
	c.Ping()
	c.Cut()
	time.Sleep(20 * time.Millisecond) // for the server to see that, or the test proves less
	release()
	n.awaitStats(map[string]float64{"connections": 0})
	wantValues(t, n.History("/a"), "/a 1", "/a 3")
}

func TestMQTTClientThatComesStraightBackLosesNothingAndHasNoWillPublished(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT)
	const rounds = 50
	for i := 1; i <= rounds; i++ {
		c := n.connectMQTT(packet.V311, packet.Connect{ClientID: "a", CleanStart: true, Will: &packet.Will{Topic: "will", QoS: 1}})
		c.Send(mqttNumber("a", 1, i), new(packet.Disconnect))
		c.Cut()
	}
	n.awaitStats(map[string]float64{"mqtt_sessions": 0})
	if kept, wills := len(n.History("/a")), len(n.History("/will")); kept != rounds || wills != 0 {
		t.Errorf("%d of %d publishes took effect, and %d wills", kept, rounds, wills)
	}
}

func TestMQTTPublishAsksTheBackEnd(t *testing.T) {
	t.Parallel()
	n := startAsking(t, withMQTT)
	n.backEnd.Set(true, "alice publish /a")
	c := n.connectMQTT(packet.V5, *loginWith(n.alice.Token))
	c.Send(mqttNumber("b", 0, 1), mqttNumber("a", 0, 2), mqttNumber("b", 1, 3))
	c.ExpectAck(packet.PUBACK, 3, packet.NotAuthorized)
	testkit.Eventually(t, "the allowed one is published", func() bool { return len(n.Snapshots("/a")) == 1 })
	wantValues(t, n.Snapshots("/*"), "/a 2")
}

func TestMQTTBurstAtQoS1MayPassTheReceiveMaximum(t *testing.T) {
	_, pub := startMQTTInMemory(t)
	burst := make([]packet.Packet, 3*int(pub.Connack.Properties.ReceiveMaximum))
	for i := range burst {
		burst[i] = mqttNumber("a", 1, i+1)
	}
	pub.Send(burst...)
	for i := range burst {
		pub.ExpectAck(packet.PUBACK, uint16(i+1), packet.Success)
	}
}

func TestMQTTKeepAliveWaitsWhileARateHoldsTheClientBack(t *testing.T) {
	n, _ := startMQTTInMemory(t, withLimits(func(l *config.Limits) { l.PublishRate = 10 }))
	c := n.connectMQTT(packet.V311, packet.Connect{CleanStart: true, KeepAlive: 1})
	burst := make([]packet.Packet, 35) // which take longer than the keep-alive
	for i := range burst {
		burst[i] = mqttNumber("a", 1, i+1)
	}
	c.Send(burst...)
	for i := range burst {
		c.ExpectAck(packet.PUBACK, uint16(i+1), packet.Success)
	}
}
