package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

func aliceReading(t *testing.T, patterns ...subject.Pattern) packet.Connect {
	return lastingSession(token(t, "alice", grant.Grant{Subscribe: patterns}, time.Hour), 0)
}

func TestMQTTGrantOfTheChildrenLeavesOutTheParent(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	pub.put(1, "a", "0", true)
	c := n.mqttReader(aliceReading(t, "/a/**", "/b", "/c", "/c/**"))
	c.Send(subscribePacket(0, filterAt(1, "a/#"), filterAt(1, "b/#"), filterAt(1, "c/#"), filterAt(0, "#"), filterAt(0, "$share/g/d"), filterAt(0, "$inbox/bob/#")))
	c.wantSuback(1, packet.NotAuthorized, 1, packet.NotAuthorized, packet.NotAuthorized, packet.NotAuthorized)
	for qos := range uint8(2) {
		pub.put(qos, "a", "1", false)
	}
	pub.put(1, "a/x", "2", false)
	pub.put(1, "c", "3", false)
	for _, p := range c.want("a/x=2 q1", "c=3 q1") {
		c.ack(packet.PUBACK, p)
	}
	c.Disconnect()

	c = n.mqttReader(aliceReading(t, "/a", "/a/**", "/c/**"))
	pub.put(1, "c", "4", false)
	pub.put(1, "a", "5", false)
	c.want("a=5 q1")
}

func TestMQTTResumedSessionIsSentOnlyWhatItsNewTokenMayRead(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	pub.put(2, "secret/kept", "0", true)
	c := n.mqttReader(aliceReading(t, "/**"))
	c.subscribe(0, filterAt(2, "secret/#"), filterAt(1, "$share/g/shared"), filterAt(1, "open"))
	kept := c.want("secret/kept=0 q2 retain")[0]
	pub.put(2, "secret/x", "1", false)
	flying := c.want("secret/x=1 q2")[0]
	pub.put(1, "shared", "2", false)
	c.want("shared=2 q1")
	c.Disconnect()
	pub.put(1, "secret/x", "3", false)
	pub.put(1, "open", "4", false)

	c = n.mqttReader(aliceReading(t, "/open"))
	owed := map[uint16]bool{kept.ID: true, flying.ID: true, 0: true}
	for len(owed) > 0 {
		switch p := c.Next().(type) {
		case *packet.Ack: // frees an id that the client may hold
			delete(owed, p.ID)
		case *packet.Publish:
			if outlinePublish(p) != "open=4 q1" {
				t.Fatalf("got %s", outlinePublish(p))
			}
			delete(owed, 0)
		}
	}
	if got := c.unsubscribe("secret/#", "$share/g/shared"); got[0] != packet.NoSubscriptionExisted || got[1] != packet.NoSubscriptionExisted {
		t.Errorf("got the reasons %x", got)
	}
}

func TestMQTTRecheckStopsEveryKindOfMessage(t *testing.T) {
	t.Parallel()
	n := startAsking(t, withMQTT)
	pub := n.mqttReader(packet.Connect{})
	for _, filter := range []string{"room/#", "$share/g/room/#"} {
		n.backEnd.Set(true, "alice subscribe /room/**", "alice subscribe /other")
		n.recheck(obj{"user": "alice"})
		c := n.mqttReader(lastingSession(n.alice.Token, 0))
		c.Send(subscribePacket(0, filterAt(1, filter), filterAt(1, "other"), filterAt(1, "$share/g/no")))
		c.wantSuback(1, 1, packet.NotAuthorized)
		pub.put(1, "room", "0", false)
		pub.put(1, "room/x", "1", false)
		c.ack(packet.PUBACK, c.want("room/x=1 q1")[0])

		answer := make(chan struct{})
		n.backEnd.Instead(func(w http.ResponseWriter, _ *http.Request) {
			select {
			case <-answer:
			case <-t.Context().Done():
			}
			_, _ = w.Write([]byte(`{"allow":false}`))
		})
		n.recheck(obj{"subject": "/room/x"})
		pub.put(0, "room/x", "2", false)
		pub.put(1, "room/x", "3", false)
		c.Ping()
		close(answer)
		if text := c.ExpectEnd(packet.NotAuthorized); !strings.Contains(text, filter) {
			t.Errorf("the reason string is %q", text)
		}

		n.backEnd.Instead(nil)
		n.backEnd.Set(false, "alice subscribe /room/**")
		c = n.mqttReader(lastingSession(n.alice.Token, 0))
		pub.put(1, "other", "4", false)
		c.ack(packet.PUBACK, c.want("other=4 q1")[0])
		c.Disconnect()
	}
}

func TestMQTTSessionKeepsItsSubscriptionsWhileTheBackEndIsDown(t *testing.T) {
	t.Parallel()
	n := startAsking(t, withMQTT)
	n.backEnd.Set(true, "alice subscribe /room", "alice subscribe /room/**")
	c := n.mqttReader(lastingSession(n.alice.Token, 0))
	c.subscribe(0, filterAt(1, "room/#"))
	c.Disconnect()
	n.Publish("/room", 1)

	n.backEnd.Instead(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	n.recheck(obj{"user": "alice"})
	n.backEnd.Take()
	c = n.mqttReader(lastingSession(n.alice.Token, 0))
	asked := 0
	testkit.Eventually(t, "it is asked again", func() bool {
		asked += len(n.backEnd.Take())
		return asked >= 2
	})
	c.Send(subscribePacket(0, filterAt(0, "new")))
	c.wantSuback(packet.QuotaExceeded)
	n.backEnd.Instead(nil)
	c.want("room=1 q1")
}
