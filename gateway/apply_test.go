package gateway

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openGateway(disk vfs.FS, cfg config.Config) *Gateway {
	return must(OpenAlone(cfg, must(history.Open(disk, "store", slog.New(slog.DiscardHandler)))))
}

func randomEntry(rng *rand.Rand, now int64) entry.Entry {
	name := func() subject.Subject { return subject.Subject(fmt.Sprint("/s/", rng.IntN(6))) }
	switch rng.IntN(12) {
	case 0:
		return entry.Trim{Through: rng.Uint64N(uint64(now))}
	case 1:
		return entry.TrimSubjects{Through: map[subject.Subject]uint64{name(): uint64(now), name(): uint64(now) / 2}}
	case 2:
		return entry.ForgetKeys{Time: now, Limit: 1 + rng.IntN(4)}
	}
	e := entry.Publish{Time: now - rng.Int64N(3), MaxKeys: 12}
	for range 1 + rng.IntN(4) {
		item := entry.Item{
			Message:    message.Message{Subject: name(), Data: fmt.Append(nil, now), Retained: rng.IntN(4) > 0},
			Guaranteed: rng.IntN(4) > 0, MaxMessages: rng.Uint64N(8),
		}
		switch rng.IntN(6) {
		case 0:
			item.Message = message.Message{Subject: name(), Retained: true, Deleted: true}
			item.IfSnapshotBefore = now - rng.Int64N(4)
		case 1, 2:
			item.Key = &entry.Key{ID: entry.Digest{byte(rng.IntN(20))}, Content: entry.Digest{byte(rng.IntN(8) / 7)}, TTL: rng.Int64N(40)}
		}
		e.Items = append(e.Items, item)
	}
	return e
}

// replay applies entries in groups of the given sizes, and returns each outcome and each stored record.
func replay(entries []entry.Entry, cfg config.Config, groupSize func() int, restart func() bool) (lines []string) {
	disk := vfs.NewMem()
	g := openGateway(disk, cfg)
	for len(entries) > 0 {
		size := min(groupSize(), len(entries))
		for _, outcome := range must(g.apply(entries[:size])) {
			lines = append(lines, fmt.Sprint(outcome))
		}
		if entries = entries[size:]; restart() {
			must(0, g.store.Close())
			g = openGateway(disk, cfg)
		}
	}
	must(0, g.store.Close())

	db := must(pebble.Open("store", &pebble.Options{FS: disk, ReadOnly: true, Logger: silent{}}))
	defer db.Close()
	it := must(db.NewIter(nil))
	defer it.Close()
	for it.First(); it.Valid(); it.Next() {
		if string(it.Key()) != "!lineage" { // each start has its own random epoch
			lines = append(lines, fmt.Sprintf("%q %q", it.Key(), it.Value()))
		}
	}
	return lines
}

type silent struct{ pebble.Logger }

func (silent) Infof(string, ...any) {}

// This is what lets any number of nodes follow one journal.
func TestStateDependsOnlyOnTheEntries(t *testing.T) {
	for _, seed := range testkit.Seeds(5) {
		rng := rand.New(rand.NewPCG(seed, 0))
		entries := make([]entry.Entry, 400)
		for i := range entries {
			entries[i] = randomEntry(rng, int64(10+i))
		}
		other := config.Default()
		other.Subjects, other.Limits.TailBytes = config.Rules{{Match: "/**", MaxMessages: 1}}, 1

		want := replay(entries, config.Default(), func() int { return 1 }, func() bool { return false })
		got := replay(entries, other, func() int { return 1 + rng.IntN(50) }, func() bool { return rng.IntN(4) == 0 })
		for i := range max(len(got), len(want)) {
			if i >= min(len(got), len(want)) || got[i] != want[i] {
				t.Fatalf("SEED=%d: at line %d, got %q, want %q", seed, i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
			}
		}
	}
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

	if left := len(g.feeds.byKey) + len(g.tail.newest) + len(g.tail.guaranteed) + int(g.tail.bytes+g.snapshots.Bytes()); left != 0 || !g.feeds.index.Empty() {
		t.Errorf("left: feeds %v, tail %+v, %d bytes of snapshots", g.feeds.byKey, g.tail, g.snapshots.Bytes())
	}
}
