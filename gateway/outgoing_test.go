package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/internal/wire"
)

func atQoS1(name string) message.Draft {
	return message.Draft{Subject: name, MQTT: message.MQTTFields{QoS: 1, Native: true}.Pack()}
}

func (n *queueNode) wantState(seq uint64, name string, want consume.Outcome) {
	n.t.Helper()
	testkit.Eventually(n.t, fmt.Sprintf("message %d is %s", seq, want), func() bool { return n.states(seq)[name] == want })
}

func (n *queueNode) awaitGone(name string) {
	n.t.Helper()
	testkit.Eventually(n.t, name+" has gone", func() bool {
		id, _ := n.directory.Find(name)
		return id == 0
	})
}

func TestQoSIsTheLowerOfTheMessageAndTheBestSubscription(t *testing.T) {
	n := startQueueNode(t, nil)
	c := n.connect("u", "c", 1).subscribe("a/#", 1).subscribe("a/two", 2).subscribe("b", 1).subscribe("z", 1).subscribe("c", 1)
	first := c.expect("%d at 1", n.publish(message.Draft{Subject: "/a/one"}))
	two, capped := n.publish(message.Draft{Subject: "/a/two"}), n.publish(atQoS1("/a/two"))
	unwanted, lowered, last := n.publish(atQoS1("/b")), n.publish(atQoS1("/z")), n.publish(atQoS1("/c"))
	c.unsubscribe("b")
	c.subscribe("z", 0)
	if c.answer(first, Completed) || c.answer(first, Received) || !c.answer(first, Acked) || c.answer(first, Acked) {
		t.Error("only the first PUBACK fits a message at QoS 1")
	}
	s := c.expect("%d at 2", two)
	c.answer(s, Received)
	c.answer(c.expect("PUBREL"), Completed)
	c.answer(c.expect("%d at 1", capped), Refused)
	c.expect("%d at 0", lowered)
	c.answer(c.expect("%d at 1", last), Skipped)
	for seq, want := range map[uint64]consume.Outcome{two: "acked", capped: "dropped", unwanted: "dropped", lowered: "acked", last: "dropped"} {
		n.wantState(seq, c.name(), want)
	}
	for _, filter := range []string{"a/#", "a/two", "c"} {
		c.unsubscribe(filter)
	}
	n.awaitGone(c.name())
}

func TestResumeSendsWhatWasInFlightEvenIfItHasExpired(t *testing.T) {
	n := startQueueNode(t, nil)
	c := n.connect("u", "c", 4).subscribe("a/+", 2)
	released := c.expect("%d at 2", n.publish(message.Draft{Subject: "/a/released"}))
	c.answer(released, Received)
	c.expect("PUBREL")
	expires := clock.Now().Add(10 * time.Minute).UnixMilli()
	expired := c.expect("%d at 2", n.publish(message.Draft{Subject: "/a/expired", ExpiresAt: expires}))
	cancelled := c.expect("%d at 2", n.publish(message.Draft{Subject: "/a/cancelled"}))
	erased := c.expect("%d at 2", n.publish(message.Draft{Subject: "/a/erased"}))
	queued := n.publish(message.Draft{Subject: "/a/queued", ExpiresAt: expires})
	stop := n.publish(message.Draft{Subject: "/a/stop", Supersedes: subject.Set{"/a/cancelled"}})
	must(n.commit(entry.Erase{Time: clock.Millis(), Patterns: subject.Set{"/a/erased"}}))
	n.losePower()
	clock.Follow(&clock.Reading{Time: time.UnixMilli(expires + 1), Taken: time.Now()})
	defer clock.Follow(nil)

	c = n.connect("u", "c", 1)
	if c.expect("PUBREL").ID != released.ID || c.Outgoing.Reserve() {
		t.Fatal("the PUBREL must come first, and fill the window")
	}
	c.answer(released, Completed)
	if c.expect("%d at 2 again", expired.Message.Seq).ID != expired.ID {
		t.Fatal("the id has changed")
	}
	c.answer(expired, Received)
	for range 3 {
		s := c.expect("PUBREL")
		if !slices.Contains([]uint16{expired.ID, cancelled.ID, erased.ID}, s.ID) || !c.answer(s, Completed) {
			t.Fatalf("the id %d is released", s.ID)
		}
	}
	c.expect("%d at 2", stop)
	n.wantState(cancelled.Message.Seq, c.name(), consume.Cancelled)
	n.wantState(queued, c.name(), consume.Dropped)
	if counts := n.counts(c.name()); counts.DeadLetters != 0 || counts.Acked != 2 {
		t.Errorf("the session has %+v", counts)
	}
}

func TestUrgentCommandPassesASessionsBacklogAndADelayedOneWaits(t *testing.T) {
	n := startQueueNode(t, func(c *config.Config) { c.Subjects = config.Rules{{Match: "/cmd/stop", Priority: message.High}} })
	c := n.connect("u", "c", 1).subscribe("cmd/+", 1)
	first := c.expect("%d at 1", n.publish(atQoS1("/cmd/drive")))
	second, stop := n.publish(atQoS1("/cmd/drive")), n.publish(atQoS1("/cmd/stop"))
	c.answer(first, Acked)
	c.answer(c.expect("%d at 1", stop), Acked)
	c.answer(c.expect("%d at 1", second), Acked)

	due := clock.Millis() + 50
	c.expect("%d at 1", n.publish(message.Draft{Subject: "/cmd/park", DeliverAt: due}))
	if clock.Millis() < due {
		t.Error("the delayed message has come early")
	}
}

func TestSessionHasManyFiltersUnlessTheyAllOverlap(t *testing.T) {
	n := startQueueNode(t, nil)
	change := func(c *queueClient, count int, formats ...string) error {
		var add []topic.Subscription
		for i := range count {
			for _, format := range formats {
				add = append(add, topic.Subscription{Filter: must(topic.ParseFilter(fmt.Sprintf(format, i))), QoS: 1})
			}
		}
		return c.Change(context.Background(), adminNamed("u"), add, nil)
	}
	c := n.connect("u", "apart", 1)
	must(0, change(c, 100, "van/%d/#", "bus/%d/+"))
	c.expect("%d at 1", n.publish(atQoS1("/van/77/door")))
	if err := change(n.connect("u", "crossed", 1), 100, "%d/+", "+/%d"); fault.Public(err).Code != fault.TooLarge {
		t.Errorf("got %v", err)
	}
}

func TestMessageUnderCrossingFiltersEndsOnceWhateverBecomesOfIt(t *testing.T) {
	n, ctx := startQueueNode(t, nil), context.Background()
	n.connect("u", "c", 1).subscribe("a/+", 2).subscribe("+/x", 2).subscribe("+/y", 2).subscribe("+/z", 2).subscribe("a/b", 2).leave(false)
	first := n.publish(message.Draft{Subject: "/a/x"})
	expires := clock.Now().Add(10 * time.Minute).UnixMilli()
	n.publish(message.Draft{Subject: "/a/x", ExpiresAt: expires})
	n.publish(message.Draft{Subject: "/a/y"})
	n.publish(message.Draft{Subject: "/a/z"})
	stop := n.publish(message.Draft{Subject: "/a/b", Supersedes: subject.Set{"/a/y"}})
	delayed := n.publish(message.Draft{Subject: "/a/x", DeliverAt: expires})
	must(n.commit(entry.Erase{Time: clock.Millis(), Patterns: subject.Set{"/a/z"}}))
	clock.Follow(&clock.Reading{Time: time.UnixMilli(expires + 1), Taken: time.Now()})
	defer clock.Follow(nil)
	must(n.commit(entry.Tidy{Time: clock.Millis()}))
	testkit.Eventually(t, "each has ended once, out of turn", func() bool {
		c := must(n.Consumers.Get(ctx, "mqtt/u/c"))
		return c.Dropped == 1 && c.Cancelled == 2 && c.Pending == 5 // two of the three that are left count twice
	})
	n.restart()

	c := n.connect("u", "c", 1)
	for _, seq := range []uint64{first, stop, delayed} {
		s := c.expect("%d at 2", seq)
		c.answer(s, Received)
		c.answer(c.expect("PUBREL"), Completed)
	}
	if counts := n.counts(c.name()); counts.Acked != 3 || counts.Pending != 0 || counts.Bytes != 0 {
		t.Errorf("the session has %+v", counts)
	}
}

func TestPayerCanPutOnlySoManyQueuesBehindASubject(t *testing.T) {
	n := startQueueNode(t, nil)
	change := func(c *queueClient, wildcards int, qos uint8) error {
		levels := []string{"a"}
		for level := range 7 {
			levels = append(levels, []string{"a", "+"}[wildcards>>level&1])
		}
		filter := strings.Join(levels, "/")
		return c.Change(context.Background(), adminNamed("u"), []topic.Subscription{{Filter: must(topic.ParseFilter(filter)), QoS: qos}}, nil)
	}
	c := n.connect("u", "first", 1)
	for wildcards := range 65 {
		must(0, change(c, wildcards, 1))
	}
	n.restart()
	c = n.connect("u", "second", 1)
	if err := change(c, 65, 1); err == nil || fault.Public(err).Code != fault.TooLarge {
		t.Errorf("got %v", err)
	}
	must(0, change(c, 65, 0))
	must(0, change(c, 64, 1))
	must(0, change(n.connect("v", "other", 1), 65, 1))
}

func TestIDThatAClientHoldsIsNotUsedAgain(t *testing.T) {
	n := startQueueNode(t, nil)
	c := n.connect("u", "c", 1000).subscribe("a", 1)
	held := c.expect("%d at 1", n.publish(atQoS1("/a")))
	batch := jobs(1000, message.Message{})
	for range mqttsession.MaxPacketID/len(batch.Items) + 1 {
		must(n.commit(batch))
		for range batch.Items {
			s := c.next()
			if s.ID == held.ID || s.ID == 0 || s.ID > mqttsession.MaxPacketID {
				t.Fatalf("message %d has the id %d", s.Message.Seq, s.ID)
			}
			must(0, c.Outgoing.Answer(context.Background(), s.ID, Acked, nil))
		}
	}
}

func TestSessionPastItsQueueEndsAndFreesItsRoom(t *testing.T) {
	n := startQueueNode(t, func(c *config.Config) { c.MQTT.QueueBytes = 64 << 10 })
	n.connect("u", "absent", 1).subscribe("a", 1).leave(false)
	n.connect("u", "large", 1).subscribe("large", 1).leave(false)
	n.connect("u", "commands", 1).subscribe("cmd", 1).leave(false)
	n.connect("u", "slow", 1).subscribe("a", 1)
	n.connect("u", "member", 1).subscribe("$share/g/a", 1)
	n.restart()
	slow, member := n.connect("u", "slow", 1), n.connect("u", "member", 1)

	n.publishBytes("/a", 100, 1000)
	testkit.Eventually(t, "the connected sessions have ended", func() bool { return slow.ended.Load() && member.ended.Load() })
	slow.Close(false, nil)
	n.awaitGone("mqtt/u/absent")
	must(n.commit(entry.Trim{Through: n.Seq()}))
	testkit.Eventually(t, "their messages have gone", func() bool { return n.hub.State().Kept == 0 })

	n.publishBytes("/large", 1, 200<<10)
	n.publishBytes("/large", 1, 10)
	for range 100 {
		n.publish(message.Draft{Subject: "/cmd", Data: make([]byte, 1000), Binary: true, Supersedes: subject.Set{"/cmd"}})
	}
	for id, present := range map[string]bool{"absent": false, "slow": false, "large": true, "commands": true} {
		if n.connect("u", id, 1).Present != present {
			t.Errorf("for %s, Session Present must be %t", id, present)
		}
	}
}

func TestClientLearnsOfAnOverflowThatNothingHasSeen(t *testing.T) {
	n := startQueueNode(t, func(c *config.Config) { c.MQTT.QueueBytes = 64 << 10 })
	n.connect("u", "c", 1).subscribe("a", 1).leave(false)
	batch := jobs(1000, message.Message{})
	must(0, n.journal.Append(context.Background(), batch, func(entry.Outcome) {}))
	must(n.commit(entry.Barrier{}))
	if n.connect("u", "c", 1).Present {
		t.Error("the session is present")
	}
}

func TestAllQueuesAreBoundedAndTheHeaviestPayerGoesFirst(t *testing.T) {
	n := startQueueNode(t, func(c *config.Config) { c.MQTT.TotalQueueBytes = 1 << 20 })
	for i := range 40 {
		n.connect("fleet", fmt.Sprint(i), 1).subscribe("all", 1).leave(false)
	}
	for i := range 4 {
		n.connect("greedy", fmt.Sprint(i), 1).subscribe(fmt.Sprint("own/", i), 1).leave(false)
		n.publishBytes(fmt.Sprint("/own/", i), 1, 200<<10+i)
	}
	n.publishBytes("/all", 3, 100<<10)
	sweep := func() { must((&queueSweep{parts: n.parts}).endHeaviest(context.Background(), clock.Millis())) }
	sweep()
	if consumers, _ := n.Consumers.Totals(); consumers != 44 {
		t.Fatalf("history has all the messages, and yet %d sessions are left", consumers)
	}
	must(n.commit(entry.Trim{Through: n.Seq()}))
	n.awaitGone("mqtt/greedy/3")
	sweep()
	if consumers, _ := n.Consumers.Totals(); consumers != 43 {
		t.Errorf("%d sessions are left", consumers)
	}
}

func TestGroupGivesOthersWhatAnEndedMemberHadAtQoS1(t *testing.T) {
	n := startQueueNode(t, nil)
	const filter, name = "$share/g/a/#", "mqtt-share/g/a/#"
	first := n.connect("u", "first", 9).subscribe(filter, 2)
	again, once := n.publish(atQoS1("/a/b")), n.publish(message.Draft{Subject: "/a/b"})
	first.expect("%d at 1", again)
	first.expect("%d at 2", once)
	second := n.connect("v", "second", 9).subscribe(filter, 0)
	first.leave(true)
	if second.expect("%d at 0", again).Shared != filter {
		t.Error("the sending does not name its group")
	}
	n.wantState(once, name, consume.Dropped)

	narrow := topic.Subscription{Filter: topic.Filter{Text: filter, Group: "g", Patterns: subject.Set{"/a/**"}}, QoS: 1}
	third := n.connect("w", "narrow", 9)
	must(0, third.Change(context.Background(), adminNamed("w"), []topic.Subscription{narrow}, nil))
	for range 3 {
		second.expect("%d at 0", n.publish(atQoS1("/a")))
	}
	if workers := n.Consumers.CountWorkers([]string{name}); workers[0] != 2 {
		t.Errorf("the group has %d workers", workers[0])
	}
	second.unsubscribe(filter)
	third.leave(true)
	n.awaitGone(name)
}

func TestGroupSpreadsEqualMessagesEvenlyAmongThoseConnected(t *testing.T) {
	n := startQueueNode(t, nil)
	n.connect("u", "absent", 9).subscribe("$share/g/a", 1).leave(false)
	members := []*queueClient{n.connect("u", "1", 9).subscribe("$share/g/a", 1), n.connect("u", "2", 9).subscribe("$share/g/a", 1)}
	for _, qos := range []message.QoS{message.Standard, message.Guaranteed} {
		for range 10 {
			n.publish(message.Draft{Subject: "/a", QoS: qos})
		}
		for _, c := range members {
			for range 5 {
				c.next()
			}
		}
	}
	for range 200 {
		n.publish(message.Draft{Subject: "/a", QoS: message.Standard, Data: make([]byte, 100<<10), Binary: true})
	}
	held := 0
	for _, ok := members[0].Outgoing.Next(); ok; _, ok = members[0].Outgoing.Next() {
		held++
	}
	if held == 0 || held > 62 { // its half of 16 MiB, in base64
		t.Errorf("a stuck member has held %d messages of 100 KiB", held)
	}
}

func TestAdminsCanOnlyReadAndDeleteASessionsConsumer(t *testing.T) {
	n, ctx := startQueueNode(t, nil), context.Background()
	c := n.connect("a/b", "c/d\n", 1).subscribe("a", 1)
	if c.name() != "mqtt/a%2Fb/c/d%0A" {
		t.Errorf("the name is %q", c.name())
	}
	c.expect("%d at 1", n.publish(atQoS1("/a")))
	id, _ := n.directory.Find(c.name())
	_, defineErr := n.Consumers.Define(ctx, consume.Settings{Name: c.name(), Subject: "/b"})
	_, consumeErr := n.Consumers.Consume(ctx, adminNamed("admin"), 1, wire.Consume{Consumer: c.name()}, c)
	ack := consume.Answer{Verdict: consume.Ack, Receipt: consume.Receipt{Consumer: id, Seq: 1, Number: 1}}
	if defineErr == nil || consumeErr == nil || n.Consumers.Settle(ctx, adminNamed("admin"), ack, nil, true, func(entry.Outcome) {}) == nil {
		t.Error("an admin could change or consume it")
	}
	must(0, n.Consumers.Remove(ctx, c.name()))
	testkit.Eventually(t, "the connection has ended", c.ended.Load)
	c.Close(false, nil)
	if n.connect("a/b", "c/d\n", 1).Present || n.Consumers.Remove(ctx, c.name()) == nil {
		t.Error("the session has not ended")
	}
}
