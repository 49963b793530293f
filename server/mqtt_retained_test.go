package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// listenTo returns a client with the given token that has one subscription at QoS 0.
func (n *node) listenTo(token, filter string) mqttReader {
	n.t.Helper()
	c := n.mqttReader(packet.Connect{Password: []byte(token)})
	c.subscribe(0, filterAt(0, filter))
	return c
}

// wantRetained checks all that a new subscriber to # is sent, as "topic=payload".
func (n *node) wantRetained(want ...string) {
	n.t.Helper()
	c := n.listenTo(n.Token, "#")
	defer c.Disconnect()
	n.Batch(obj{"subject": "/end", "data": 0, "qos": "standard", "retained": false})
	var got []string
	for p := c.nextPublish(); p.Retain; p = c.nextPublish() {
		got = append(got, p.Topic+"="+string(p.Payload))
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("the retained messages are %q, want %q", got, want)
	}
}

func TestMQTTRetainedAndLatestAreTwoThings(t *testing.T) {
	n, c := startMQTTInMemory(t, withRules(config.Rule{Match: "/command", Retained: new(false)}))
	longest := strings.Repeat("z/", 31) + strings.Repeat("z", subject.MaxBytes-63)
	c.Publish(packet.Publish{Topic: "a", Payload: []byte("{ }\n"), Retain: true})
	for _, topic := range []string{"b", "cleared", "command", "deleted", "$inbox/root/1", longest} {
		c.put(1, topic, "1", true)
	}
	c.put(1, "a", "2", false)
	c.put(1, "cleared", "", true)
	c.Disconnect()
	n.Delete("/deleted")
	results := n.Batch(obj{"subject": "/b", "data": 2}, obj{"subject": "/said", "data": "ON", "retained": true}, obj{"subject": "/text", "data": "a", "retained": true, "append": true})
	if len(results) != 3 {
		t.Errorf("the results are %v", results)
	}
	for range 2 {
		n.wantRetained("a={ }\n", "b=1", "command=1", "said=ON", longest+"=1")
		wantValues(t, n.Snapshots("/*"), "/a 2", "/b 2", `/said "ON"`, `/text "a"`)
		n.restart()
	}

	n.config.MQTT.Listen = ""
	n.restart()
	n.Batch(obj{"subject": "/a", "data": 3, "retained": true}, obj{"subject": "/b", "deleted": true})
	n.Erase("/z/**", "/command")
	withMQTT(&n.config)
	n.restart()
	n.wantRetained("a={ }\n", "said=ON")

	reader := n.As(token(t, "ann", grant.Grant{Subscribe: subject.Set{"/**", "/$retained/**"}}, time.Hour))
	wantRefusal(t, reader.Do(http.MethodGet, "/v1/snapshot/$retained/a", nil), http.StatusForbidden, "forbidden", "only an admin")
	wantValues(t, n.Snapshots("/$retained/**"), "/$retained/a {}", `/$retained/said "ON"`)
}

func TestMQTTRetainedMessagesEndAtTheirExpiryOrTTL(t *testing.T) {
	n, c := startMQTTInMemory(t, withRules(config.Rule{Match: "/ttl/*", SnapshotTTL: time.Second}))
	for _, topic := range []string{"expiring", "lasting", "ttl/busy"} {
		c.put(1, topic, "1", true)
	}
	c.Publish(packet.Publish{Topic: "expiring", Payload: []byte("2"), QoS: 1, Retain: true, Properties: packet.Properties{MessageExpiry: packet.Some[uint32](1)}})
	testkit.Eventually(t, "only one retained message takes room", func() bool {
		c.put(1, "ttl/busy", "2", false)
		return len(n.Snapshots("/$retained/**")) == 1 && n.server.instance.Load().Gateway.Sizes().Snapshots <= 3
	})
	n.wantRetained("lasting=1")
	wantValues(t, n.History("/$retained/**"))
}

func TestMQTTRetainedMessagesCountTowardsTheLimits(t *testing.T) {
	n, c := startMQTTInMemory(t, littleRoom, withRules(config.Rule{Match: "/**", Retained: new(false)}), withBudgets(config.Budget{Match: "/t/{tenant}/**", MaxSubjects: 1}))
	c.put(0, "t/ann/1", "1", true)
	c.put(0, "t/ann/2", "1", true)
	c.Disconnect()
	n.wantRetained("t/ann/1=1")
	n.restart()
	c = n.mqttReader(packet.Connect{})
	c.Send(&packet.Publish{Topic: "t/ann/2", Payload: []byte("1"), QoS: 1, ID: 1})
	c.ExpectAck(packet.PUBACK, 1, packet.QuotaExceeded)

	count := 0
	testkit.Eventually(t, "retained messages have used up the room for snapshots", func() bool {
		count++
		c.put(0, fmt.Sprint("s/", count), strings.Repeat("x", 8000), true)
		return len(n.Snapshots(fmt.Sprint("/$retained/s/", count))) == 0
	})
}

func TestMQTTWillCanBeRetained(t *testing.T) {
	n, _ := startMQTTInMemory(t)
	watcher := n.listenTo(n.Token, "state")
	n.connectMQTT(packet.V311, packet.Connect{CleanStart: true, Will: &packet.Will{Topic: "state", Payload: []byte("gone"), Retain: true}}).Cut()
	watcher.nextPublish()
	n.wantRetained("state=gone")
}

func TestMQTTDeletionAtQoS0KeepsItsQoSAndItsPlace(t *testing.T) {
	n, device := startMQTTInMemory(t)
	own, member := n.mqttReader(packet.Connect{}), n.mqttReader(packet.Connect{})
	own.subscribe(0, filterAt(2, "a"))
	member.subscribe(0, filterAt(2, "$share/g/a"))
	device.put(0, "a", "", true)
	member.want("a= q0")
	device.Send(&packet.Publish{Topic: "a", Retain: true}, &packet.Publish{Topic: "a", Payload: []byte("1"), Retain: true})
	own.want("a= q0", "a= q0", "a=1 q0")
	n.Delete("/a")
	own.want("a= q2")
}
