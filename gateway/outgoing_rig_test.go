package gateway

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/mqttsession"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/topic"
	"github.com/tidegate/tidegate/internal/wire"
)

// A queueNode is a running gateway whose disk can lose its power.
type queueNode struct {
	*Gateway
	t    testing.TB
	cfg  config.Config
	disk *vfs.MemFS
	stop func()
}

func startQueueNode(t testing.TB, change func(*config.Config)) *queueNode {
	n := &queueNode{t: t, cfg: config.Default(), disk: vfs.NewCrashableMem()}
	n.cfg.MQTT.Listen = "127.0.0.1:0"
	if change != nil {
		change(&n.cfg)
	}
	n.start()
	t.Cleanup(func() { n.stop() })
	return n
}

func (n *queueNode) start() {
	g := openGateway(n.disk, n.cfg)
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- g.Run(ctx) }()
	n.Gateway, n.stop = g, func() {
		cancel()
		must(0, <-stopped)
		must(0, g.store.Close())
	}
}

func (n *queueNode) restart() {
	n.stop()
	n.start()
}

func (n *queueNode) losePower() {
	left := n.disk.CrashClone(vfs.CrashCloneCfg{})
	n.stop()
	n.disk = left
	n.start()
}

func adminNamed(user string) *grant.Caller {
	return &grant.Caller{User: user, Expires: time.Now().Add(time.Hour), Grant: grant.Grant{Admin: true}}
}

// publish returns the seq. A draft without data gets some.
func (n *queueNode) publish(d message.Draft) uint64 {
	if d.Data == nil {
		d.Data = []byte("1")
	}
	return must(n.Publisher.Publish(context.Background(), adminNamed("publisher"), []message.Draft{d}, func() {}))[0].Seq
}

// publishBytes publishes several messages of one size.
func (n *queueNode) publishBytes(name string, count, size int) {
	for range count {
		n.publish(message.Draft{Subject: name, Data: make([]byte, size), Binary: true})
	}
}

func (n *queueNode) counts(name string) consume.Counts {
	return must(n.Consumers.Get(context.Background(), name)).Counts
}

// states returns those of a message's delivery report, by consumer.
func (n *queueNode) states(seq uint64) map[string]consume.Outcome {
	states := map[string]consume.Outcome{}
	for _, row := range must(n.Reports.Get(context.Background(), adminNamed("admin"), wire.ReportQuery{Seq: seq, PageQuery: wire.PageQuery{Limit: 100}}, nil)).Deliveries {
		states[row.Consumer] = row.State
	}
	return states
}

// A queueClient is one connection of a session that outlasts it.
type queueClient struct {
	*MQTTSession
	node  *queueNode
	woken chan struct{}
	ended atomic.Bool
}

func (n *queueNode) connect(user, id string, window int) *queueClient {
	c := &queueClient{node: n, woken: make(chan struct{}, 1)}
	want := MQTTConnect{ClientID: id, Expiry: time.Hour, Window: window, Ended: func(error) { c.ended.Store(true) }}
	c.MQTTSession = must(n.MQTT.Connect(context.Background(), adminNamed(user), want))
	c.Outgoing.Start(c)
	return c
}

func (c *queueClient) Wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *queueClient) name() string {
	return mqttsession.ConsumerName(c.key)
}

func (c *queueClient) subscribe(filter string, qos uint8) *queueClient {
	sub := topic.Subscription{Filter: must(topic.ParseFilter(filter)), QoS: qos}
	must(0, c.Change(context.Background(), adminNamed(c.key.User), []topic.Subscription{sub}, nil))
	return c
}

func (c *queueClient) unsubscribe(filter string) {
	must(0, c.Change(context.Background(), adminNamed(c.key.User), nil, []string{filter}))
}

// leave returns once the session is absent or, with end, has ended.
func (c *queueClient) leave(end bool) {
	before := c.node.MQTT.Stats().Connected
	expiry := time.Hour
	if end {
		expiry = 0
	}
	c.Close(false, &expiry)
	testkit.Eventually(c.node.t, "the client has left", func() bool { return c.node.MQTT.Stats().Connected < before })
}

// moveToOtherNode keeps the connection that takes this one over from waiting for it.
func (c *queueClient) moveToOtherNode() {
	c.mqtt.mu.Lock()
	defer c.mqtt.mu.Unlock()
	delete(c.mqtt.newest, c.key)
	c.gone = make(chan struct{})
}

// next relies on being woken.
func (c *queueClient) next() Sending {
	c.node.t.Helper()
	for {
		if s, ok := c.Outgoing.Next(); ok {
			return s
		}
		select {
		case <-c.woken:
		case <-time.After(time.Minute):
			c.node.t.Fatalf("%s is sent nothing", c.name())
		}
	}
}

// expect takes the next sending, which must be as described.
func (c *queueClient) expect(want string, args ...any) Sending {
	c.node.t.Helper()
	s := c.next()
	got := "PUBREL"
	if s.Message != nil {
		got = fmt.Sprintf("%d at %d", s.Message.Seq, s.QoS)
	}
	if s.Dup {
		got += " again"
	}
	if want = fmt.Sprintf(want, args...); got != want {
		c.node.t.Fatalf("%s got %s, want %s", c.name(), got, want)
	}
	return s
}

// answer returns once the step is durable.
func (c *queueClient) answer(s Sending, step Step) (known bool) {
	done := make(chan entry.Outcome, 1)
	must(0, c.Outgoing.Answer(context.Background(), s.ID, step, func(o entry.Outcome) { done <- o }))
	return (<-done).Changed == 1
}
