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

// listenTo returns a client with the given token that has one subscription.
func (n *node) listenTo(token string, want packet.Subscription) *testkit.MQTT {
	n.t.Helper()
	c := n.connectMQTT(packet.V5, packet.Connect{CleanStart: true, Password: []byte(token)})
	c.Send(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{want}})
	testkit.NextMQTT[*packet.Suback](c)
	return c
}

// wantRetained checks all that a new subscriber to # is sent, as "topic=payload".
func (n *node) wantRetained(want ...string) {
	n.t.Helper()
	c := n.listenTo(n.Token, packet.Subscription{Filter: "#"})
	defer c.Disconnect()
	n.Batch(obj{"subject": "/end", "data": 0, "qos": "standard", "retained": false})
	var got []string
	for p := testkit.NextMQTT[*packet.Publish](c); p.Retain; p = testkit.NextMQTT[*packet.Publish](c) {
		got = append(got, p.Topic+"="+string(p.Payload))
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("the retained messages are %q, want %q", got, want)
	}
}

func retained(topic, payload string) packet.Publish {
	return packet.Publish{Topic: topic, Payload: []byte(payload), QoS: 1, Retain: true}
}

func (n *node) newDevice() *testkit.MQTT {
	n.t.Helper()
	return n.connectMQTT(packet.V5, packet.Connect{CleanStart: true})
}

func TestMQTTRetainedAndLatestAreTwoThings(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT, withRules(config.Rule{Match: "/command", Retained: new(false)}))
	longest := strings.Repeat("z/", 31) + strings.Repeat("z", subject.MaxBytes-63)
	c := n.newDevice()
	c.Publish(packet.Publish{Topic: "a", Payload: []byte("{ }\n"), Retain: true})
	for _, topic := range []string{"b", "cleared", "command", "deleted", "$inbox/root/1", longest} {
		c.Publish(retained(topic, "1"))
	}
	c.Publish(packet.Publish{Topic: "a", Payload: []byte("2"), QoS: 1})
	c.Publish(retained("cleared", ""))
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
	t.Parallel()
	n := startNode(t, withMQTT, withRules(config.Rule{Match: "/ttl/*", SnapshotTTL: time.Second}))
	c := n.newDevice()
	expiring := retained("expiring", "2")
	expiring.Properties.MessageExpiry = packet.Some[uint32](1)
	for _, p := range []packet.Publish{retained("expiring", "1"), expiring, retained("lasting", "1"), retained("ttl/busy", "1")} {
		c.Publish(p)
	}
	testkit.Eventually(t, "only one retained message takes room", func() bool {
		c.Publish(packet.Publish{Topic: "ttl/busy", Payload: []byte("2"), QoS: 1})
		return len(n.Snapshots("/$retained/**")) == 1 && n.server.instance.Load().Gateway.Sizes().Snapshots <= 3
	})
	n.wantRetained("lasting=1")
	wantValues(t, n.History("/$retained/**"))
}

func TestMQTTRetainedMessagesCountTowardsTheLimits(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT, littleRoom, withRules(config.Rule{Match: "/**", Retained: new(false)}), withBudgets(config.Budget{Match: "/t/{tenant}/**", MaxSubjects: 1}))
	c := n.newDevice()
	c.Publish(packet.Publish{Topic: "t/ann/1", Payload: []byte("1"), Retain: true})
	c.Publish(packet.Publish{Topic: "t/ann/2", Payload: []byte("1"), Retain: true})
	c.Publish(packet.Publish{Topic: "synced", QoS: 1})
	n.wantRetained("t/ann/1=1")
	n.restart()
	c = n.newDevice()
	c.Send(&packet.Publish{Topic: "t/ann/2", Payload: []byte("1"), QoS: 1, ID: 1})
	c.ExpectAck(packet.PUBACK, 1, packet.QuotaExceeded)

	count := 0
	testkit.Eventually(t, "retained messages have used up the room for snapshots", func() bool {
		count++
		c.Publish(packet.Publish{Topic: fmt.Sprint("s/", count), Payload: make([]byte, 8000), Retain: true})
		c.Publish(packet.Publish{Topic: "synced", QoS: 1})
		return len(n.Snapshots(fmt.Sprint("/$retained/s/", count))) == 0
	})
}

func TestMQTTWillCanBeRetained(t *testing.T) {
	t.Parallel()
	n := startNode(t, withMQTT)
	watcher := n.listenTo(n.Token, packet.Subscription{Filter: "state"})
	n.connectMQTT(packet.V311, packet.Connect{CleanStart: true, Will: &packet.Will{Topic: "state", Payload: []byte("gone"), Retain: true}}).Cut()
	testkit.NextMQTT[*packet.Publish](watcher)
	n.wantRetained("state=gone")
}
