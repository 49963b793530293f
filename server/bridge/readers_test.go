package bridge

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestReloadRestartsOnlyTheSourcesThatHaveChanged(t *testing.T) {
	log, cfg := slog.New(slog.DiscardHandler), config.Default()
	reading := func(name, topic string) config.Bridge {
		return config.Bridge{Name: name, Type: "test", Read: []string{topic}}
	}
	cfg.Bridges = []config.Bridge{reading("same", "1"), reading("changed", "1"), reading("removed", "1")}
	settings, store := config.NewLive(cfg), testkit.Must(history.Open(vfs.NewMem(), "store", log))
	g := testkit.Must(gateway.OpenAlone(settings, store, log))

	var mu sync.Mutex
	var events []string
	note := func(event string) {
		mu.Lock()
		defer mu.Unlock()
		events = append(events, event)
	}
	take := func(n int) (taken []string) {
		testkit.Eventually(t, "the sources have started and stopped", func() bool {
			mu.Lock()
			defer mu.Unlock()
			if len(events) >= n {
				taken, events = events, nil
			}
			return taken != nil
		})
		return taken
	}
	readers := NewReaders(g, settings, map[string]Broker{"test": {Read: func(ctx context.Context, b config.Bridge, _ Intake) error {
		note("start " + b.Name + b.Read[0])
		<-ctx.Done()
		note("stop " + b.Name + b.Read[0])
		return nil
	}}}, "node", log)
	var running sync.WaitGroup
	running.Go(func() { _ = g.Run(t.Context()) })
	running.Go(func() { readers.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		_ = store.Close()
	})
	take(3)

	cfg.Bridges = []config.Bridge{reading("added", "1"), reading("changed", "2"), reading("same", "1")}
	settings.Store(cfg)
	readers.Reload()
	got := take(4)
	slices.Sort(got[:2])
	slices.Sort(got[2:])
	if !slices.Equal(got, []string{"stop changed1", "stop removed1", "start added1", "start changed2"}) {
		t.Errorf("the reload led to %q", got)
	}
}
