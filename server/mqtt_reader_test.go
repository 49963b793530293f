package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// An mqttReader is a client that subscribes, and answers only what it is told to.
type mqttReader struct {
	*testkit.MQTT
	t *testing.T
}

func (n *node) mqttReader(connect packet.Connect) mqttReader {
	n.t.Helper()
	return mqttReader{n.connectMQTT(packet.V5, connect), n.t}
}

// lastingSession returns the CONNECT of a session that can be resumed. An empty token stands for the admin's.
func lastingSession(token string, receiveMaximum uint16) packet.Connect {
	connect := packet.Connect{ClientID: "lasting", Properties: packet.Properties{SessionExpiry: packet.Some[uint32](3600), ReceiveMaximum: receiveMaximum}}
	if token != "" {
		connect.Password = []byte(token)
	}
	return connect
}

func filterAt(qos uint8, filter string) packet.Subscription {
	return packet.Subscription{Filter: filter, QoS: qos}
}

func subscribePacket(id uint32, filters ...packet.Subscription) *packet.Subscribe {
	p := &packet.Subscribe{ID: 1, Subscriptions: filters}
	if id != 0 {
		p.Properties.SubscriptionIDs = []uint32{id}
	}
	return p
}

// subscribe wants each filter granted, in the next packet. A subscription identifier of zero is none.
func (c mqttReader) subscribe(id uint32, filters ...packet.Subscription) {
	c.t.Helper()
	var granted []packet.Reason
	for _, f := range filters {
		granted = append(granted, packet.Reason(f.QoS))
	}
	c.Send(subscribePacket(id, filters...))
	c.wantSuback(granted...)
}

func (c mqttReader) wantSuback(want ...packet.Reason) (text string) {
	c.t.Helper()
	suback := testkit.NextMQTT[*packet.Suback](c.MQTT)
	if !slices.Equal(suback.Reasons, want) {
		c.t.Fatalf("got the reasons %x %q, want %x", suback.Reasons, suback.Properties.ReasonString, want)
	}
	return suback.Properties.ReasonString
}

func (c mqttReader) unsubscribe(filters ...string) []packet.Reason {
	c.t.Helper()
	c.Send(&packet.Unsubscribe{ID: 2, Filters: filters})
	return testkit.NextMQTT[*packet.Unsuback](c.MQTT).Reasons
}

// outlinePublish returns a packet like "a/b=1 q1 dup retain [7]".
func outlinePublish(p *packet.Publish) string {
	words := []string{fmt.Sprintf("%s=%.20s q%d", p.Topic, p.Payload, p.QoS)}
	if p.Dup {
		words = append(words, "dup")
	}
	if p.Retain {
		words = append(words, "retain")
	}
	if len(p.Properties.SubscriptionIDs) > 0 {
		words = append(words, fmt.Sprint(slices.Sorted(slices.Values(p.Properties.SubscriptionIDs))))
	}
	if p.Properties.TopicAlias != 0 {
		words = append(words, fmt.Sprint("alias ", p.Properties.TopicAlias))
	}
	return strings.Join(words, " ")
}

func (c mqttReader) nextPublish() *packet.Publish {
	c.t.Helper()
	return testkit.NextMQTT[*packet.Publish](c.MQTT)
}

// want returns the next packets, which must be these messages in this order.
func (c mqttReader) want(outlines ...string) (got []*packet.Publish) {
	c.t.Helper()
	for _, want := range outlines {
		p := c.nextPublish()
		if outlinePublish(p) != want {
			c.t.Fatalf("got %q, want %q", outlinePublish(p), want)
		}
		got = append(got, p)
	}
	return got
}

// wantAnyOrder is want for messages that come by different ways.
func (c mqttReader) wantAnyOrder(outlines ...string) {
	c.t.Helper()
	var got []string
	for range outlines {
		got = append(got, outlinePublish(c.nextPublish()))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(outlines))) {
		c.t.Fatalf("got %q, want %q", got, outlines)
	}
}

func (c mqttReader) ack(kind packet.Type, of *packet.Publish) {
	c.t.Helper()
	c.Send(&packet.Ack{Type: kind, ID: of.ID})
}

// receive sends PUBREC, and wants PUBREL to be the next packet.
func (c mqttReader) receive(p *packet.Publish) {
	c.t.Helper()
	c.ack(packet.PUBREC, p)
	c.ExpectAck(packet.PUBREL, p.ID, packet.Success)
}

// take answers all that comes, and passes each message to visit until that returns false.
func (c mqttReader) take(visit func(*packet.Publish) (more bool)) {
	c.t.Helper()
	for more := true; more; {
		switch p := c.Next().(type) {
		case *packet.Publish:
			if p.QoS > 0 {
				c.ack(packet.PUBACK+packet.Type(p.QoS-1), p)
			}
			more = visit(p)
		case *packet.Ack:
			c.Send(&packet.Ack{Type: packet.PUBCOMP, ID: p.ID})
		case *packet.Disconnect:
			c.t.Fatalf("disconnected: %s", p.Properties.ReasonString)
		}
	}
}

// put publishes, and returns once that has taken effect, also at QoS 0.
func (c mqttReader) put(qos uint8, name, payload string, retain bool) {
	c.t.Helper()
	c.Publish(packet.Publish{Topic: name, Payload: []byte(payload), QoS: qos, Retain: retain})
	if qos == 0 {
		c.Publish(packet.Publish{Topic: "$unread", QoS: 1})
	}
}
