package gateway

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/topic"
)

// entryOrQueues is entryOrMQTT with few connections, which last long enough to be sent something.
func (g generator) entryOrQueues() entry.Entry {
	state := g.replica.store.State()
	if state.Level < member.Shared {
		return entry.Raise{Level: member.Shared}
	}
	limits, link := entry.MQTTLimits{Sessions: 99, PayerSessions: 99, Bytes: 1 << 20}, g.attachment().link
	anyConsumer := func() uint64 { return state.Consumers - g.Uint64N(1+min(state.Consumers, 8)) }
	switch n := g.IntN(100); {
	case n < 3:
		return leaseOf(1)
	case n < 7:
		e := g.connect(limits)
		e.Owner.Node, e.Expiry, e.QueueBytes, e.ByPriority = 1, 1000, 4000<<g.IntN(4), g.IntN(2) == 0
		return e
	case n < 17:
		add, remove := []topic.Subscription{g.subscription()}, []string{g.subscription().Text}
		return entry.MQTTChange{Time: g.now, Link: link, Add: add, Remove: remove, MaxSubscriptions: 9, MaxPatterns: 9, Limits: limits}
	case n < 47:
		return g.exchange(link)
	case n < 62:
		return entry.MQTTShare{Consumer: anyConsumer(), Time: g.now}
	case n < 66:
		return entry.MQTTOverflow{Time: g.now, Consumers: []uint64{anyConsumer(), anyConsumer()}, Evict: g.IntN(15) == 0}
	case n < 82:
		e := g.publish()
		e.Items[0].Message.MQTT = message.MQTTFields{QoS: uint8(1 + g.IntN(2)), Native: true}.Pack()
		return e
	case n < 83:
		return entry.Remove{Name: []string{"mqtt/0/1", "mqtt//2", "mqtt-share/g/s/1"}[g.IntN(3)]}
	case n < 88:
		return g.entryOrMQTT()
	default:
		return g.entryOrErasure()
	}
}

func (g generator) exchange(link entry.MQTTLink) entry.MQTTExchange {
	e := entry.MQTTExchange{Link: link, Time: g.now, Limit: g.IntN(8)}
	w, ok := g.replica.inspector.machine.MQTTQueues().Window(link.Session)
	if !ok {
		return e
	}
	for p := range w.After(0) {
		if g.IntN(2) == 0 {
			e.Answers = append(e.Answers, entry.MQTTAnswer{Packet: p.Number, Step: entry.MQTTStep(1 + g.IntN(7)%5)})
		}
		if g.IntN(20) == 0 {
			e.Unsent = p.Number
		}
	}
	return e
}

func TestQueuesOfSessionsDependOnlyOnTheEntries(t *testing.T) {
	checkDeterminism(t, testkit.Seeds(1), generator.entryOrQueues)
}

// A publish must find each session that it takes past its bound, although it looks at hardly any.
func TestEveryOverflowIsNoticedAndEndedSessionsLeaveNothing(t *testing.T) {
	for _, seed := range testkit.Seeds(1) {
		r := newMember()
		g := generator{Rand: rand.New(rand.NewPCG(seed, 21)), replica: r}
		for g.now = 10; g.now < 1500; g.now++ {
			r.follow(g.entryOrQueues())
			if g.now%400 == 0 {
				r.restart()
			}
			noticed := r.inspector.machine.MQTTQueues().Overflowed(99)
			for id := range r.consumers().All() {
				c := r.consumers().(*consumer.Table).MQTTQueueByID(id)
				if c.Exists() && c.Over() && !slices.Contains(noticed, id) {
					t.Fatalf("SEED=%d: at %d, consumer %d is over its bound unnoticed", seed, g.now, id)
				}
			}
		}
		r.follow(entry.Presence{Node: 9, First: true, Last: true, Alone: true, Time: 2000, Until: 3000}, entry.MQTTSweep{Time: 9000})
		for _, c := range r.consumers().All() {
			if c.Definition().ForMQTT() {
				t.Fatalf("SEED=%d: %s is left", seed, c.Definition().Name)
			}
			r.follow(entry.Remove{Name: c.Definition().Name})
		}
		for range 3 {
			r.follow(entry.Tidy{Time: 1 << 40}, entry.Trim{Through: r.Seq()})
		}
		if kept := r.store.State().Kept; kept != 0 {
			t.Errorf("SEED=%d: %d messages are kept", seed, kept)
		}
		must(0, r.store.Close())
	}
}

// queuedAt subscribes at QoS 2.
func queuedAt(now int64, link entry.MQTTLink, filters ...string) entry.MQTTChange {
	e := subscribeAt(now, link, filters...)
	for i := range e.Add {
		e.Add[i].QoS = 2
	}
	return e
}

func TestPublishTouchesNoAbsentSession(t *testing.T) {
	const sessions = 2000
	r := newSessionTable(t)
	before := testkit.LiveHeap()
	for i := range sessions {
		e := r.next(fmt.Sprint(i), "device")
		e.QueueBytes = 1 << 20
		link := r.follow(e).Outcomes[0].Attached.Link
		r.follow(queuedAt(r.now, link, "a", fmt.Sprint("own/", i), "all/+", fmt.Sprint("+/", i)), r.vanish(e))
	}
	r.outcomes, r.attachments = nil, nil
	t.Logf("a session takes %d bytes, with the store's memory", (testkit.LiveHeap()-before)/sessions)
	batch := jobs(1000, message.Message{})
	batch.Items[0].Message.Subject = "/all/stop"
	commit := r.follow(batch)
	if changed := len(commit.Consumers.Consumers) + len(commit.Queues.Sessions); changed > 0 || len(commit.Consumers.Queues) != 2 {
		t.Errorf("%d sessions and %d queues have changed", changed, len(commit.Consumers.Queues))
	}
}

func TestRepairKeepsASessionsQueueOrEndsTheSession(t *testing.T) {
	r := newSessionTable(t)
	clients := []string{"whole", "windowless", "queueless"}
	for _, id := range clients {
		e := r.next("alice", id)
		e.QueueBytes = 1 << 20
		r.follow(queuedAt(r.now, r.follow(e).Outcomes[0].Attached.Link, "a"))
	}
	r.follow(jobs(3, message.Message{}), entry.MQTTExchange{Link: r.attachments[0].link, Time: r.now, Limit: 1})
	b := r.store.Begin()
	b.Remove(history.Address{Kind: history.MQTTWindow, Owner: r.attachments[1].link.Session})
	b.Remove(history.Address{Kind: history.ConsumerSettings, Owner: 3})
	must(b.Commit())
	must(0, state.MendConsumers(r.store))
	r.restart()
	for _, id := range clients {
		if present := r.follow(r.next("alice", id)).Outcomes[0].Attached.Present; present != (id == "whole") {
			t.Errorf("for %s, Session Present is %t", id, present)
		}
	}
	if n, sum := r.Consumers.Totals(); n != 1 || sum.Pending != 3 {
		t.Errorf("there are %d consumers, with %+v", n, sum)
	}
}

func TestGroupGivesEachMessageToOneMemberInTheCluster(t *testing.T) {
	_, nodes := startCluster(t, 2)
	var members []*queueClient
	for i := range 3 {
		n := &queueNode{Gateway: nodes[i%2].Gateway, t: t}
		members = append(members, n.connect("u", fmt.Sprint(i), 9).subscribe("$share/g/a", 1))
	}
	for _, qos := range []message.QoS{message.Standard, message.Guaranteed} {
		for i := range 12 {
			members[i%2].node.publish(message.Draft{Subject: "/a", QoS: qos})
		}
		for _, c := range members {
			for range 4 {
				c.next()
			}
		}
	}
	for _, c := range members {
		must(0, c.node.Sync(context.Background()))
		if s, ok := c.Outgoing.Next(); ok {
			t.Errorf("%s is also sent %+v", c.name(), s)
		}
	}
}

// queueEntries follow those of the sessions.
func queueEntries() []entry.Entry {
	connect, link := connectAt(31_001, 4, "reader"), entry.MQTTLink{Session: 4, Connection: 4}
	connect.QueueBytes, connect.Window = 4000, 2
	once := retainedItem("/q", "1")
	once.Message.MQTT = message.MQTTFields{QoS: 1, Native: true}.Pack()
	return []entry.Entry{
		connect,
		queuedAt(31_002, link, "q", "$share/g/q"),
		publishAt(31_003, retainedItem("/q", "2"), once, entry.Item{Message: message.Message{Subject: "/q", Data: []byte("0")}}),
		entry.MQTTExchange{Link: link, Time: 31_004, Limit: 2},
		entry.MQTTShare{Consumer: 4, Time: 31_005},
		entry.MQTTExchange{Link: link, Time: 31_006, Answers: []entry.MQTTAnswer{{Packet: 1, Step: entry.MQTTReceived}, {Packet: 2, Step: entry.MQTTDelivered}}, Unsent: 4},
		entry.MQTTOverflow{Time: 31_007, Consumers: []uint64{4}, Evict: true},
		entry.MQTTSweep{Time: 31_008},
	}
}

// BenchmarkOneSession has a session take all that is published, at QoS 1.
func BenchmarkOneSession(b *testing.B) {
	for _, window := range []int{20, 1024} {
		b.Run(fmt.Sprint("window=", window), func(b *testing.B) {
			const atOnce = 500
			n := startQueueNode(b, nil)
			c := n.connect("u", "c", window).subscribe("a", 1)
			publisher, drafts := adminNamed("publisher"), []message.Draft{atQoS1("/a")}
			drafts[0].Data = []byte(`{"temperature":21.5}`)
			unread := make(chan struct{}, 4*atOnce)
			go func() {
				for range b.N {
					unread <- struct{}{}
					must(0, n.Publisher.PublishAsync(context.Background(), publisher, drafts, false, func(entry.Outcome) {}))
				}
			}()
			for range b.N {
				must(0, c.Outgoing.Answer(context.Background(), c.next().ID, Acked, nil))
				<-unread
			}
		})
	}
}
