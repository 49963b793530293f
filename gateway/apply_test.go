package gateway

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openGateway(disk vfs.FS, cfg config.Config) *Gateway {
	log := slog.New(slog.DiscardHandler)
	return must(OpenAlone(cfg, must(history.Open(disk, "store", log)), log))
}

func TestExpiryLeavesAFresherSnapshotAlone(t *testing.T) {
	g := openGateway(vfs.NewMem(), config.Default())
	defer g.store.Close()
	publish := func(time int64) entry.Entry {
		return entry.Publish{Time: time, Items: []entry.Item{{Message: message.Message{Subject: "/a", Data: []byte("1"), Retained: true}}}}
	}
	expire := entry.Publish{Time: 30, Items: []entry.Item{{Message: message.Message{Subject: "/a", Retained: true, Deleted: true}, IfSnapshotBefore: 15}}}

	must(g.apply([]entry.Entry{publish(10)}))
	must(g.apply([]entry.Entry{publish(20), expire}))
	must(g.apply([]entry.Entry{expire}))
	if v := g.snapshots.Get("/a"); v == nil || v.Time != 20 {
		t.Errorf("the snapshot is %v, want the one from time 20", v)
	}
}

type noWaker struct{}

func (noWaker) Wake() {}

func TestNothingIsKeptForSubjectsAndSubscriptionsThatHaveGone(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.TailBytes = 4 * config.KiB
	g := openGateway(vfs.NewMem(), cfg)
	defer g.store.Close()

	var subscriptions []*Subscription
	for i := range 100 {
		name := subject.Subject(fmt.Sprint("/s/", i))
		want := protocol.Subscribe{Patterns: subject.NewSet("/*/0", subject.Pattern(name))[i%2:]}
		subscriptions = append(subscriptions, subscribe(t, g, want).Subscription)
		must(g.apply([]entry.Entry{entry.Publish{Time: 1, Items: []entry.Item{
			{Message: message.Message{Subject: name, Data: []byte("1"), Retained: true}, Guaranteed: true},
			{Message: message.Message{Subject: name, Deleted: true, Retained: true}, Guaranteed: true},
		}}}))
	}
	for _, s := range slices.Backward(subscriptions) {
		s.Close()
	}
	huge := message.Message{Subject: "/huge", Data: make([]byte, cfg.Limits.TailBytes)}
	must(g.apply([]entry.Entry{entry.Publish{Time: 1, Items: []entry.Item{{Message: huge}}}}))

	if left := len(g.feeds.byKey) + len(g.tail.fleeting) + len(g.tail.guaranteed) + int(g.tail.bytes+g.snapshots.Bytes()); left != 0 || !g.feeds.index.Empty() {
		t.Errorf("left: feeds %v, tail %+v, %d bytes of snapshots", g.feeds.byKey, g.tail, g.snapshots.Bytes())
	}
}
