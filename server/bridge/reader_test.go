package bridge

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/testkit"
)

// startReader runs read as a source on a gateway of its own. The function that it returns stops the reader, and waits for it.
func startReader(t *testing.T, cfg config.Config, read func(context.Context, Intake, uint64) error) (_ *Reader, stop func()) {
	log := slog.New(slog.DiscardHandler)
	store, err := history.Open(vfs.NewMem(), "store", log)
	if err != nil {
		t.Fatal(err)
	}
	g, err := gateway.OpenAlone(cfg, store, log)
	if err != nil {
		t.Fatal(err)
	}
	epoch := new(store.State()).Epoch()
	var applying, reading sync.WaitGroup
	applying.Go(func() { _ = g.Run(t.Context()) })
	t.Cleanup(func() {
		applying.Wait()
		reading.Wait()
		_ = store.Close()
	})

	r := NewReader(g, cfg, config.Bridge{Name: "b"}, Broker{Read: func(ctx context.Context, _ config.Bridge, in Intake) error {
		if err := read(ctx, in, epoch); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	}}, "node", log)
	ctx, cancel := context.WithCancel(t.Context())
	reading.Go(func() { r.Run(ctx) })
	return r, func() {
		cancel()
		reading.Wait()
	}
}

func TestOnlyARecordInThePlaceThatItWasSentToIsAnEcho(t *testing.T) {
	r, _ := startReader(t, config.Default(), func(ctx context.Context, in Intake, epoch uint64) error {
		ours, theirs := &protocol.Delivery{Receipt: protocol.Receipt{Epoch: epoch}}, &protocol.Delivery{Receipt: protocol.Receipt{Epoch: epoch + 1}}
		return in.Store(ctx, []Record{
			{Origin: "orders", Path: "/echo", Echo: Echo(ours, "orders")},
			{Origin: "totals", Path: "/derived", Echo: Echo(ours, "orders")},
			{Origin: "orders", Path: "/foreign", Echo: Echo(theirs, "orders")},
		})
	})
	testkit.Eventually(t, "the records are stored", func() bool { return r.Status().Published > 0 })
	if got := r.Status(); got.Published != 2 {
		t.Errorf("the status is %+v", got)
	}
}

func TestSourceThatWaitsForRoomSaysSoAndCanBeStopped(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.SnapshotBytes = 1
	r, stop := startReader(t, cfg, func(ctx context.Context, in Intake, _ uint64) error {
		if err := in.Store(ctx, []Record{{Path: "/a"}}); err != nil {
			return err
		}
		return in.Store(ctx, []Record{{Path: "/b"}})
	})
	testkit.Eventually(t, "it is failing", func() bool { return r.Status().State == Failing })
	if stop(); r.Status().Skipped != 0 {
		t.Errorf("the status is %+v", r.Status())
	}
}
