package server

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/server/mqtt/packet"
)

func startMQTTInMemory(t *testing.T, tweaks ...func(*config.Config)) (n *node, publisher mqttReader) {
	t.Parallel()
	n = startNodeOn(t, vfs.NewCrashableMem(), append(tweaks, withMQTT)...)
	return n, n.mqttReader(packet.Connect{})
}

func TestMQTTSubscribeGivesEachFilterItsReason(t *testing.T) {
	n, pub := startMQTTInMemory(t, withLimits(func(l *config.Limits) { l.Subscriptions = 3 }))
	c := n.mqttReader(packet.Connect{})
	c.Send(subscribePacket(0, filterAt(2, "a"), filterAt(1, strings.Repeat("deep/", 40)), filterAt(0, "b/#"), filterAt(1, "a"), filterAt(0, "c"), filterAt(0, "d")))
	if text := c.wantSuback(2, packet.QuotaExceeded, 0, 1, 0, packet.QuotaExceeded); !strings.Contains(text, "levels") {
		t.Errorf("the reason string is %q", text)
	}
	pub.put(2, "a", "1", false)
	c.want("a=1 q1")

	if got := c.unsubscribe("a", "b/+", "a", "c"); !slices.Equal(got, []packet.Reason{0, packet.NoSubscriptionExisted, packet.NoSubscriptionExisted, 0}) {
		t.Errorf("got the reasons %x", got)
	}
	c.subscribe(0, filterAt(1, "d"))
	pub.put(1, "a", "2", false)
	pub.put(0, "c", "3", false)
	pub.put(1, "d", "4", false)
	c.want("d=4 q1")
	c.Send(subscribePacket(0, filterAt(0, "a/#/b")))
	c.ExpectEnd(packet.MalformedPacket)

	old := mqttReader{n.connectMQTT(packet.V311, packet.Connect{CleanStart: true}), t}
	old.Send(subscribePacket(0, filterAt(1, strings.Repeat("x", 2000)), filterAt(2, "a")))
	old.wantSuback(packet.UnspecifiedError, 2)
	old.Send(&packet.Unsubscribe{ID: 1, Filters: []string{"a+"}})
	old.ExpectClosed()
}

func TestMQTTSubscriptionOptionsHoldOnBothWays(t *testing.T) {
	for qos := range uint8(2) {
		t.Run(fmt.Sprint("QoS ", qos), func(t *testing.T) {
			n, pub := startMQTTInMemory(t)
			q := fmt.Sprint(" q", qos)
			all := n.mqttReader(packet.Connect{Properties: packet.Properties{MaximumPacketSize: 100}})
			all.subscribe(0, filterAt(qos, "#"))
			c := n.mqttReader(packet.Connect{})
			c.subscribe(7, packet.Subscription{Filter: "a/#", QoS: qos, NoLocal: true, RetainAsPublished: true})

			c.put(1, "a/own", "1", false)
			pub.put(1, "$a/b", "2", false)
			pub.put(1, "a", "3", true)
			pub.put(1, "a/large", strings.Repeat("x", 100), false)
			n.Batch(obj{"subject": "/a/b/c", "data": 5, "expires_at": clock.Millis() + time.Hour.Milliseconds()})
			all.want("a/own=1"+q, "a=3"+q, "a/b/c=5"+q)
			got := c.want("a=3"+q+" retain [7]", "a/large="+strings.Repeat("x", 20)+q+" [7]", "a/b/c=5"+q+" [7]")
			if left := got[2].Properties.MessageExpiry.Value; left < 3000 || left > 3600 {
				t.Errorf("%d seconds are left of an hour", left)
			}
			n.awaitStats(map[string]float64{"delivered_total": 6})
		})
	}
}

func TestMQTTNoLocalLeavesOutWhatTheSessionRetainedEarlier(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	c := n.mqttReader(packet.Connect{})
	c.put(1, "a/1", "own", true)
	pub.put(1, "a/2", "other", true)
	c.subscribe(0, packet.Subscription{Filter: "a/+", QoS: 1, NoLocal: true})
	c.want("a/2=other q1 retain")
}

// It is a deletion, and so is guaranteed at any QoS.
func TestMQTTEmptyRetainedMessageKeepsItsQoS(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	c := n.mqttReader(packet.Connect{})
	c.subscribe(0, filterAt(2, "a"))
	member := n.mqttReader(packet.Connect{})
	member.subscribe(0, filterAt(2, "$share/g/a"))
	for qos := range uint8(3) {
		pub.put(qos, "a", "", true)
		c.want(fmt.Sprint("a= q", qos))
		member.want(fmt.Sprint("a= q", qos))
	}
}

func TestMQTTOverlappingSubscriptionsGetOneCopyFromTheQueue(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	c := n.mqttReader(packet.Connect{})
	c.subscribe(1, filterAt(2, "a/#"))
	c.subscribe(2, filterAt(1, "a/+"))
	c.subscribe(3, filterAt(0, "+/b"))
	for round := range 2 {
		pub.put(2, "a/b", "1", false)
		c.wantAnyOrder("a/b=1 q2 [1 2]", "a/b=1 q0 [3]")
		pub.put(0, "a/b", "2", false)
		c.wantAnyOrder("a/b=2 q0 [1]", "a/b=2 q0 [2]", "a/b=2 q0 [3]")
		pub.put(1, "a", "3", false)
		c.want("a=3 q1 [1]")

		var many []packet.Subscription // so that the second round goes by the index
		for i := range 100 {
			many = append(many, filterAt(1, fmt.Sprintf("other/%d/%d/#", round, i)))
		}
		c.subscribe(4, many...)
	}
	c.unsubscribe("a/#")
	pub.put(2, "a/c", "4", false)
	pub.put(2, "other/1/99", "5", false)
	c.want("a/c=4 q1 [2]", "other/1/99=5 q1 [4]")
}

// stream publishes rising numbers until the test ends, and returns how many have been answered.
func (c mqttReader) stream(name string) *atomic.Int64 {
	var answered atomic.Int64
	done := make(chan struct{})
	c.t.Cleanup(func() {
		c.Cut()
		<-done
	})
	go func() {
		defer close(done)
		for i := 0; ; i++ {
			err := c.TrySend(&packet.Publish{Topic: name, Payload: []byte(strconv.Itoa(i)), QoS: 1, ID: uint16(i%1000 + 1)})
			if err == nil && i >= 4 {
				_, err = c.TryNext()
				answered.Add(1)
			}
			if err != nil {
				return
			}
		}
	}()
	return &answered
}

func TestMQTTReplacingASubscriptionNeitherLosesNorRepeats(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	answered := pub.stream("a")
	testkit.Eventually(t, "messages flow", func() bool { return answered.Load() > 0 })
	c := n.mqttReader(packet.Connect{})
	before := int(answered.Load())
	c.subscribe(0, filterAt(1, "a"))

	seen, first := map[int]bool{}, -1
	for _, qos := range slices.Repeat([]uint8{0, 0, 1, 2, 0, 1}, 5) {
		c.Send(subscribePacket(0, filterAt(qos, "a")))
		count := 0
		c.take(func(p *packet.Publish) bool { // until the new QoS holds, and all before it has come
			i := testkit.Must(strconv.Atoi(string(p.Payload)))
			if seen[i] || i < before {
				t.Fatalf("message %d came twice, or from before %d", i, before)
			}
			if first < 0 || i < first {
				first = i
			}
			seen[i] = true
			if p.QoS == min(qos, 1) {
				count++
			}
			if count > 5000 {
				t.Fatalf("one of the messages before %d is lost", i)
			}
			return count < 20 || i-first+1 != len(seen)
		})
	}
}

func TestMQTTSubackWaitsForTheDiskAndAcksPassIt(t *testing.T) {
	t.Parallel()
	var gate syncGate
	n := startNodeOn(t, gate.disk(), withMQTT)
	c := n.mqttReader(lastingSession("", 0))
	release := gate.hold(t, func() { c.Send(subscribePacket(0, filterAt(1, "a"))) })
	c.Send(&packet.Ack{Type: packet.PUBREC, ID: 9})
	c.ExpectAck(packet.PUBREL, 9, packet.PacketIdentifierNotFound)
	release()
	c.wantSuback(1)
}

func TestMQTTSubscriberThatFallsBehindOnlySkips(t *testing.T) {
	n, pub := startMQTTInMemory(t, withTail(64*config.KiB))
	pub.put(0, "a/old", "-1", false)
	c := n.mqttReader(packet.Connect{})
	c.subscribe(0, filterAt(0, "a/#"))
	const count = 300
	var batch []obj
	for i := range count {
		batch = append(batch, obj{"subject": fmt.Sprint("/a/", i%7), "data": fmt.Sprintf("%-1000d", i), "qos": []string{"standard", "guaranteed"}[i%2]})
	}
	n.Batch(batch[:10]...)
	n.Batch(batch[10:]...)
	n.awaitStats(map[string]float64{"fell_behind_total": 1})
	pub.put(0, "a", strconv.Itoa(count), false)
	last := -1
	c.take(func(p *packet.Publish) bool {
		i := testkit.Must(strconv.Atoi(strings.TrimSpace(string(p.Payload))))
		if i <= last {
			t.Fatalf("got %d after %d", i, last)
		}
		last = i
		return i < count
	})
}

func TestMQTTSubscriberOverItsRateIsHeldBackAndCounted(t *testing.T) {
	n, _ := startMQTTInMemory(t, countingRules, withLimits(func(l *config.Limits) { l.SubscribeRate = 100 }))
	c := n.mqttReader(lastingSession(n.user("alice").Token, 0))
	filters := []packet.Subscription{filterAt(1, "rooms/1"), filterAt(0, "$share/g/rooms/1")}
	for i := range 110 {
		filters = append(filters, filterAt(0, fmt.Sprint("other/", i)))
	}
	c.subscribe(0, filters...)
	n.awaitWatchers("/rooms/1 2")
	c.Disconnect()
	n.awaitWatchers()
}

func TestMQTTHandshakesOfTheClient(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	c := n.mqttReader(lastingSession("", 2))
	c.subscribe(0, filterAt(2, "a"))
	for i := range 5 {
		pub.put(2, "a", strconv.Itoa(i), false)
	}
	got := c.want("a=0 q2", "a=1 q2")
	c.Send(&packet.Ack{Type: packet.PUBACK, ID: got[0].ID}, &packet.Ack{Type: packet.PUBCOMP, ID: got[0].ID}, &packet.Ack{Type: packet.PUBACK, ID: 60_000})
	c.Send(&packet.Ack{Type: packet.PUBREC, ID: 60_000})
	c.ExpectAck(packet.PUBREL, 60_000, packet.PacketIdentifierNotFound)
	c.receive(got[0])
	c.receive(got[0])
	c.Send(&packet.Ack{Type: packet.PUBREC, ID: got[1].ID, Reason: packet.QuotaExceeded})
	third := c.want("a=2 q2")[0]
	c.Ping()

	c.unsubscribe("a")
	c.ack(packet.PUBCOMP, got[0])
	c.Disconnect()
	c = n.mqttReader(lastingSession("", 2))
	if again := c.want("a=2 q2 dup")[0]; again.ID != third.ID {
		t.Errorf("the id has changed from %d to %d", third.ID, again.ID)
	}
	c.receive(third)
	c.subscribe(0, filterAt(1, "b"))
	pub.put(1, "b", "5", false)
	c.want("b=5 q1")
}

func TestMQTTLastAcksOfAConnectionCount(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	n.mqttReader(lastingSession("", 0)).subscribe(0, filterAt(1, "a"))
	for i := range 30 {
		c := n.mqttReader(lastingSession("", 0))
		pub.put(1, "a", strconv.Itoa(i), false)
		c.ack(packet.PUBACK, c.want(fmt.Sprintf("a=%d q1", i))[0])
		c.Disconnect()
	}
}

func TestMQTTTopicAliasesAreBounded(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	c := n.mqttReader(packet.Connect{Properties: packet.Properties{TopicAliasMaximum: 2, MaximumPacketSize: 200}})
	c.subscribe(7, filterAt(1, "+"))
	full := strings.Repeat("x", 200-len("123"+"12f"+"id"+"n"+"b7"))
	for _, step := range []struct {
		qos                 uint8
		name, payload, want string
	}{
		{1, "f", full, "f=" + full[:20] + " q1 [7]"},
		{0, "a", "1", "a=1 q0 [7] alias 1"},
		{1, "a", "2", "=2 q1 [7] alias 1"},
		{1, "b", "3", "b=3 q1 [7] alias 2"},
		{0, "c", "4", "c=4 q0 [7]"},
		{0, "b", full[:150], "=" + full[:20] + " q0 [7] alias 2"},
	} {
		pub.put(step.qos, step.name, step.payload, false)
		c.want(step.want)
	}
}

func TestMQTTShapesOfAbsentSessionsCountAndARefusalChangesNothing(t *testing.T) {
	n, pub := startMQTTInMemory(t)
	var long []packet.Subscription
	for place := range 17 {
		long = append(long, filterAt(1, strings.Repeat("a/", place)+"+"+strings.Repeat("/a", 17-place)))
	}
	absent := n.mqttReader(lastingSession("", 0))
	absent.subscribe(0, long[:16]...)
	absent.Disconnect()

	c := n.mqttReader(packet.Connect{})
	c.subscribe(0, filterAt(1, "b"))
	c.Send(subscribePacket(0, filterAt(0, "b"), filterAt(1, "c"), filterAt(1, "$share/g/"+long[16].Filter)))
	c.wantSuback(packet.QuotaExceeded, packet.QuotaExceeded, packet.QuotaExceeded)
	pub.put(1, "c", "1", false)
	pub.put(1, "b", "2", false)
	c.want("b=2 q1")

	c.Disconnect()
	pub.Disconnect()
	n.config.Limits.Subscriptions = 2
	n.restart()
	back := n.mqttReader(lastingSession("", 0))
	back.unsubscribe(long[0].Filter)
	n.mqttReader(packet.Connect{}).subscribe(0, long[16])
}
