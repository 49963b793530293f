package gateway

import (
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openGateway(disk vfs.FS, cfg config.Config) *Gateway {
	log := slog.New(slog.DiscardHandler)
	return must(OpenAlone(config.NewLive(cfg), must(history.Open(disk, "store", log)), log))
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
	if v := g.hub.Snapshot("/a"); v == nil || v.Time != 20 {
		t.Errorf("the snapshot is %v, want the one from time 20", v)
	}
}
