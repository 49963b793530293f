package bridge

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/testkit"
)

// startReader runs read as a source on a gateway of its own. The function that it returns stops the reader, and waits for it.
func startReader(t *testing.T, cfg config.Config, read func(context.Context, Intake, uint64) error) (_ *Reader, stop func()) {
	return startReaderOn(t, vfs.NewMem(), "store", cfg, read)
}

func startReaderOn(t *testing.T, disk vfs.FS, dir string, cfg config.Config, read func(context.Context, Intake, uint64) error) (_ *Reader, stop func()) {
	log := slog.New(slog.DiscardHandler)
	store, err := history.Open(disk, dir, log)
	if err != nil {
		t.Fatal(err)
	}
	g, err := gateway.OpenAlone(config.NewLive(cfg), store, log)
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

	r := NewReader(g, config.NewLive(cfg), config.Bridge{Name: "b"}, Broker{Read: func(ctx context.Context, _ config.Bridge, in Intake) error {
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
		ours, theirs := &push.Delivery{Receipt: consume.Receipt{Epoch: epoch}}, &push.Delivery{Receipt: consume.Receipt{Epoch: epoch + 1}}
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
	stop()
	if r.Status().Skipped != 0 {
		t.Errorf("the status is %+v", r.Status())
	}
}

func TestBrokerIsLeftAloneWhileTheDiskIsFull(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.FreeDiskBytes = 1 << 60
	r, stop := startReaderOn(t, vfs.Default, t.TempDir(), cfg, func(context.Context, Intake, uint64) error {
		t.Error("the broker was read")
		return nil
	})
	testkit.Eventually(t, "it names the disk", func() bool { return strings.Contains(r.Status().Error, "disk") || t.Failed() })
	stop()
}

func TestBatchThatNeedsMoreKeysThanThereAreIsStoredInParts(t *testing.T) {
	cfg := config.Default()
	cfg.History.IdempotencyBytes, cfg.History.IdempotencyWindow = 2*history.KeyBytes, time.Millisecond
	r, _ := startReader(t, cfg, func(ctx context.Context, in Intake, _ uint64) error {
		return in.Store(ctx, []Record{{Path: "/a", Key: "1"}, {}, {Path: "/a", Key: "2"}, {}, {Path: "/a", Key: "3"}})
	})
	testkit.Eventually(t, "all are stored", func() bool { return r.Status().Published == 3 && r.Status().State == Connected })
}

func TestSourceWaitsForAFullConsumerAndGoesOn(t *testing.T) {
	defined := make(chan struct{})
	r, _ := startReader(t, config.Default(), func(ctx context.Context, in Intake, _ uint64) error {
		<-defined
		return in.Store(ctx, []Record{{Path: "/a"}, {Path: "/a"}, {Path: "/a"}})
	})
	define := func(maxBytes int64) {
		testkit.Must(r.gateway.Consumers.Define(t.Context(), consume.Settings{Name: "small", Subject: "/**", MaxBytes: maxBytes}))
	}
	define(200)
	close(defined)
	testkit.Eventually(t, "it names the consumer", func() bool { return strings.Contains(r.Status().Error, `"small"`) })
	if got := r.Status(); got.Published != 1 || got.Skipped != 0 {
		t.Errorf("the status is %+v", got)
	}
	define(1000)
	testkit.Eventually(t, "all are stored", func() bool { return r.Status().Published == 3 && r.Status().State == Connected })
}
