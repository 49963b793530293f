package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/topic"
)

var alice = &grant.Caller{User: "alice", Grant: grant.Grant{Publish: subject.Set{"/own/**"}}}

// A running is a gateway that runs until it is stopped, or its test ends.
type running struct {
	*Gateway
	t    *testing.T
	stop func()
}

func run(t *testing.T, g *Gateway) *running {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- g.Run(ctx) }()
	r := &running{Gateway: g, t: t, stop: sync.OnceFunc(func() {
		cancel()
		must(0, errors.Join(<-ended, g.store.Close()))
	})}
	t.Cleanup(r.stop)
	return r
}

// A device is one MQTT connection.
type device struct {
	*MQTTSession
	t     *testing.T
	ended chan error
}

// connect gives a client a session that lasts, and a will on /own/ and its id, unless the delay is negative.
func (r *running) connect(clientID string, willDelay time.Duration) *device {
	d := &device{t: r.t, ended: make(chan error, 1)}
	want := MQTTConnect{ClientID: clientID, Expiry: time.Hour, WillDelay: willDelay, Ended: func(cause error) { d.ended <- cause }}
	if willDelay >= 0 {
		want.Will = &message.Draft{Subject: "/own/" + clientID, Data: []byte("1")}
	}
	d.MQTTSession = must(r.MQTT.Connect(r.t.Context(), alice, want))
	return d
}

func (d *device) publishOnce(name string, id uint16) error {
	answer := journal.NewAnswer()
	if err := d.PublishOnce(d.t.Context(), alice, []message.Draft{{Subject: name, Data: []byte("1")}}, id, true, answer.Give); err != nil {
		return err
	}
	return (<-answer).Err
}

func (d *device) release(id uint16) (known bool) {
	answer := journal.NewAnswer()
	must(0, d.Release(d.t.Context(), alice, id, answer.Give))
	return must(answer.Wait(d.t.Context())).Changed == 1
}

func (r *running) awaitConnected(n int) {
	r.t.Helper()
	testkit.Eventually(r.t, fmt.Sprint(n, " connections"), func() bool { return r.MQTT.Stats().Connected == n })
}

func TestSessionSurvivesPowerLossAndItsWillIsPublishedOnce(t *testing.T) {
	disk := vfs.NewCrashableMem()
	node := run(t, openGateway(disk, config.Default()))
	powerLoss := func() {
		disk = disk.CrashClone(vfs.CrashCloneCfg{})
		node.stop()
		node = run(t, openGateway(disk, config.Default()))
	}
	d := node.connect("a", 0)
	must(0, d.Change(t.Context(), alice, []topic.Subscription{{Filter: must(topic.ParseFilter("own/#")), ID: 7}}, nil))
	must(0, errors.Join(d.publishOnce("/own/1", 1), d.publishOnce("/own/2", 2)))
	d.release(2)
	powerLoss()
	powerLoss()
	if node.Seq() != 3 || node.hub.Snapshot("/own/a") == nil {
		t.Fatalf("there are %d messages, want the two and the will", node.Seq())
	}

	d = node.connect("a", -1)
	if !d.Present || len(d.Subscriptions()) != 1 || d.Subscriptions()[0].ID != 7 {
		t.Errorf("resumed %+v", d.MQTTSession)
	}
	must(0, errors.Join(d.publishOnce("/no longer allowed", 1), d.publishOnce("/own/3", 2)))
	if node.Seq() != 4 || !d.release(1) || d.release(1) {
		t.Errorf("after a repeat and a new message there are %d", node.Seq())
	}
}

func TestSessionWithoutExpiryPublishesOnceToo(t *testing.T) {
	node := run(t, openGateway(vfs.NewMem(), config.Default()))
	d := &device{t: t, MQTTSession: must(node.MQTT.Connect(t.Context(), alice, MQTTConnect{ClientID: "a", Ended: func(error) {}}))}
	if d.publishOnce("/forbidden", 1) == nil || d.release(1) {
		t.Error("a refused message has kept its id")
	}
	must(0, errors.Join(d.publishOnce("/own/1", 1), d.publishOnce("/own/1", 1)))
	known := d.release(1)
	must(0, d.publishOnce("/own/1", 1))
	if !known || node.Seq() != 2 {
		t.Errorf("the id was known: %t, and there are %d messages", known, node.Seq())
	}
	d.Close(false, new(time.Hour))
	testkit.Eventually(t, "the session's end", func() bool { return node.MQTT.Stats().Sessions == 0 })
}

func TestConnectIsCheckedAndCapped(t *testing.T) {
	cfg := config.Default()
	cfg.MQTT.SessionExpiry = time.Minute
	node := run(t, openGateway(vfs.NewMem(), cfg))
	for code, want := range map[fault.Code]MQTTConnect{
		fault.Forbidden:  {ClientID: "a", Will: &message.Draft{Subject: "/foreign", Data: []byte("1")}},
		fault.BadRequest: {ClientID: string(make([]byte, MaxClientIDBytes+1))},
	} {
		if _, err := node.MQTT.Connect(t.Context(), alice, want); err == nil || fault.Public(err).Code != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}
	own := node.connect("a", -1)
	other := must(node.MQTT.Connect(t.Context(), &grant.Caller{User: "bob"}, MQTTConnect{ClientID: "a", Ended: func(error) {}}))
	if own.Expiry != time.Minute || other.Present || other.Client == own.Client || len(own.ended) > 0 {
		t.Errorf("alice has %+v, and bob %+v", own.MQTTSession, other)
	}
}

func TestSessionsUseOnlyHalfOfTheDisksReserve(t *testing.T) {
	r := newMember()
	defer r.store.Close()
	r.capacity.diskFull.Store(true)
	for free, refused := range map[config.Bytes]bool{r.config.Load().Limits.FreeDiskBytes - 1: false, r.config.Load().Limits.FreeDiskBytes/2 - 1: true} {
		r.capacity.freeDisk.Store(int64(free))
		if _, err := r.MQTT.check(t.Context(), alice, &MQTTConnect{ClientID: "a", Will: new(smallWill(0))}); (err != nil) != refused {
			t.Errorf("with %s free, a CONNECT got %v", free, err)
		}
	}
}

func TestWillWaitsForItsDelayAndSessionForItsExpiry(t *testing.T) {
	node := run(t, openGateway(vfs.NewMem(), config.Default()))
	node.connect("returns", time.Minute).Close(true, nil)
	node.connect("returns", -1)
	node.connect("delayed", 20*time.Millisecond).Close(true, nil)
	node.connect("expires", time.Minute).Close(true, new(20*time.Millisecond))
	testkit.Eventually(t, "two wills", func() bool { return node.Seq() == 2 && node.MQTT.Stats().Sessions == 2 })
	if node.hub.Snapshot("/own/returns") != nil {
		t.Error("the will of a client that came back was published")
	}
}

// The listener has read a DISCONNECT, and has yet to close, when the client is back.
func TestConnectDoesNotPassTheDisconnectBeforeIt(t *testing.T) {
	node := run(t, openGateway(vfs.NewMem(), config.Default()))
	node.MQTT.handover = time.Hour
	old := node.connect("a", 0)
	go func() {
		<-old.ended
		old.Close(false, nil)
	}()
	if d := node.connect("a", 0); !d.Present || node.Seq() != 0 {
		t.Errorf("the session is present: %t, and %d wills were published", d.Present, node.Seq())
	}
}

func TestStopPublishesOnlyTheWillsThatAreDue(t *testing.T) {
	disk := vfs.NewMem()
	node := run(t, openGateway(disk, config.Default()))
	orderly, cut := node.connect("orderly", 0), node.connect("cut", 0)
	node.connect("patient", time.Minute)
	orderly.Close(false, nil)
	cut.Close(true, nil)
	node.stop()
	node = run(t, openGateway(disk, config.Default()))
	if stats := node.MQTT.Stats(); node.Seq() != 1 || node.hub.Snapshot("/own/cut") == nil || stats.Sessions != 3 || stats.Connected != 0 {
		t.Errorf("there are %d messages and %+v", node.Seq(), stats)
	}
}

// A localCluster gives its nodes the same groups in the same order, without NATS.
type localCluster struct {
	mu      sync.Mutex // held while a group is applied
	applies []journal.Apply
}

type clusterJournal struct {
	*journal.Queue
	cluster *localCluster
	node    int
}

func (j *clusterJournal) Sync(ctx context.Context) error { return j.Barrier(ctx) }

func (j *clusterJournal) Run(ctx context.Context, _ journal.Apply) error {
	defer j.Abandon()
	for {
		select {
		case <-j.Arrived():
			group := j.Take()
			group.Answer(j.cluster.apply(group.Entries())[j.node])
		case <-ctx.Done():
			j.cluster.mu.Lock()
			defer j.cluster.mu.Unlock()
			j.cluster.applies[j.node] = nil
			return nil
		}
	}
}

func (c *localCluster) apply(entries []entry.Entry) [][]entry.Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	outcomes := make([][]entry.Outcome, len(c.applies))
	for i, apply := range c.applies {
		if apply != nil {
			outcomes[i] = must(apply(entries))
		}
	}
	return outcomes
}

func startCluster(t *testing.T, size int) (c *localCluster, nodes []*running) {
	c = new(localCluster)
	cfg, log := config.Default(), slog.New(slog.DiscardHandler)
	cfg.Cluster.NATSURLs = []string{"unused"}
	var gateways []*Gateway
	for i := range size {
		store := must(history.Open(vfs.NewMem(), "store", log))
		must(0, store.BeginEpoch(testEpoch, message.Guaranteed, nil))
		g := must(Open(config.NewLive(cfg), store, &clusterJournal{Queue: journal.NewQueue(), cluster: c, node: i}, log))
		gateways, c.applies = append(gateways, g), append(c.applies, g.apply)
	}
	c.apply([]entry.Entry{entry.Raise{Level: member.Shared}})
	for _, g := range gateways {
		nodes = append(nodes, run(t, g))
	}
	return c, nodes
}

func TestSessionMovesBetweenNodes(t *testing.T) {
	cluster, nodes := startCluster(t, 2)
	first := nodes[0].connect("a", 0)
	must(0, first.publishOnce("/own/1", 1))
	second := nodes[1].connect("a", 0)
	if cause := <-first.ended; fault.Public(cause).Code != fault.Replaced || !second.Present || nodes[1].Seq() != 2 {
		t.Fatalf("the first ended with %v, and there are %d messages", cause, nodes[1].Seq())
	}
	if first.publishOnce("/own/late", 2) == nil || first.Change(t.Context(), alice, nil, []string{"a"}) == nil {
		t.Error("the older connection still has a say")
	}
	late := journal.NewAnswer()
	must(0, first.Publish(t.Context(), alice, []message.Draft{{Subject: "/own/late", Data: []byte("1")}}, true, late.Give))
	if (<-late).Err == nil {
		t.Error("the older connection still publishes at QoS 1")
	}
	first.Close(true, new(time.Duration(0)))
	must(0, second.publishOnce("/own/1", 1))

	cluster.apply([]entry.Entry{entry.Presence{Node: second.owner.Node, Last: true, Time: clock.Millis(), Until: message.Never}})
	if cause := <-second.ended; fault.Public(cause).Code != fault.Unavailable {
		t.Errorf("the loss of the lease ended the second with %v", cause)
	}
	second.Close(true, nil)
	if third := nodes[0].connect("a", -1); !third.Present || nodes[0].Seq() != 3 {
		t.Errorf("the session is present: %t, and there are %d messages, want one and two wills", third.Present, nodes[0].Seq())
	}
}

func TestClientThatGivesUpItsConnectIsNotLeftAttached(t *testing.T) {
	cluster, nodes := startCluster(t, 1)
	nodes[0].connect("holds the lease", -1)
	ctx, giveUp := context.WithCancel(t.Context())
	failed := make(chan error)
	cluster.mu.Lock()
	go func() {
		_, err := nodes[0].MQTT.Connect(ctx, alice, MQTTConnect{ClientID: "a", Expiry: time.Hour, Will: &message.Draft{Subject: "/own/a", Data: []byte("1")}, Ended: func(error) {}})
		failed <- err
	}()
	testkit.Eventually(t, "the CONNECT in the journal", func() bool { return nodes[0].journal.Held()[alice.Payer()] > 0 })
	giveUp()
	err := <-failed
	cluster.mu.Unlock()
	testkit.Eventually(t, "its session", func() bool { return nodes[0].MQTT.Stats().Sessions == 2 })
	nodes[0].awaitConnected(1)
	if err == nil || nodes[0].Seq() != 0 {
		t.Errorf("it got %v, and %d wills were published", err, nodes[0].Seq())
	}
}

func TestChangeOfALargeSessionIsAGroupByItself(t *testing.T) {
	cluster, nodes := startCluster(t, 1)
	var heaviest int64
	cluster.mu.Lock()
	apply := cluster.applies[0]
	cluster.applies[0] = func(entries []entry.Entry) ([]entry.Outcome, error) {
		for _, e := range entries {
			if change, ok := e.(entry.MQTTChange); ok && len(change.Remove) > 0 {
				heaviest = change.Size()
			}
		}
		return apply(entries)
	}
	cluster.mu.Unlock()

	d := nodes[0].connect("a", -1)
	var deep []topic.Subscription
	for i := range 500 {
		deep = append(deep, topic.Subscription{Filter: must(topic.ParseFilter(fmt.Sprint(i, strings.Repeat("/x", 30), "/#"))), QoS: 1})
	}
	must(0, d.Change(t.Context(), alice, deep, nil))
	must(0, d.Change(t.Context(), alice, nil, []string{deep[0].Text}))
	if heaviest < 1<<20 {
		t.Errorf("the change weighs %d bytes", heaviest)
	}
}

func TestWillNeverComesEarly(t *testing.T) {
	const delay = 3 * time.Millisecond
	node := run(t, openGateway(vfs.NewMem(), config.Default()))
	for i := range uint64(10) {
		d := node.connect("a", delay)
		left := time.Now()
		d.Close(true, nil)
		for node.Seq() == i && time.Since(left) < testkit.Patience {
			runtime.Gosched()
		}
		if took := time.Since(left); took < delay || node.Seq() == i {
			t.Fatalf("%d wills after %v", node.Seq()-i, took)
		}
	}
}
