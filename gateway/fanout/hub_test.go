package fanout

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/revocation"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/snapshot"
)

// A node is a hub, and the state machine and store that feed it.
type node struct {
	*Hub
	config  config.Config
	store   *history.Store
	machine *state.Machine
}

func newNode(cfg config.Config) *node {
	store := testkit.Must(history.Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	testkit.Must(0, store.BeginEpoch(history.NewEpochID(), cfg.Delivery, nil))
	hub := NewHub(store, store.State(), int64(cfg.Limits.TailBytes), new(Counters))
	return &node{Hub: hub, config: cfg, store: store, machine: testkit.Must(state.Load(store, state.Node{Latest: hub, Revocations: revocation.NewTable(nil)}))}
}

func (n *node) apply(entries ...entry.Entry) {
	n.Deliver(testkit.Must(n.machine.Apply(entries)))
}

type noWaker struct{}

func (noWaker) Wake() {}

func TestNothingIsKeptForSubjectsAndSubscriptionsThatHaveGone(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.TailBytes = 4 * config.KiB
	n := newNode(cfg)
	defer n.store.Close()

	var subscriptions []*Subscription
	for i := range 100 {
		name := subject.Subject(fmt.Sprint("/s/", i))
		want := push.Subscribe{Patterns: subject.NewSet("/*/0", subject.Pattern(name))[i%2:]}
		subscriptions = append(subscriptions, subscribe(n, want).Subscription)
		n.apply(entry.Publish{Time: 1, Items: []entry.Item{
			{Message: message.Message{Subject: name, Data: []byte("1"), Retained: true}, Guaranteed: true},
			{Message: message.Message{Subject: name, Deleted: true, Retained: true}, Guaranteed: true},
		}})
	}
	for _, s := range slices.Backward(subscriptions) {
		s.Close()
	}
	huge := message.Message{Subject: "/huge", Data: make([]byte, cfg.Limits.TailBytes)}
	n.apply(entry.Publish{Time: 1, Items: []entry.Item{{Message: huge}}})

	if left := len(n.feeds.byKey) + len(n.tail.unretained) + len(n.tail.guaranteed) + int(n.tail.bytes); left != 0 || n.SnapshotSizes() != (snapshot.Sizes{}) || !n.feeds.index.Empty() {
		t.Errorf("left: feeds %v, tail %+v, snapshots %+v", n.feeds.byKey, n.tail, n.SnapshotSizes())
	}
}
