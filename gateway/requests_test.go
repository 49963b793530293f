package gateway

import (
	"context"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/internal/subject"
)

func TestRequestIsForgottenOnceNobodyCanBeSentIt(t *testing.T) {
	g := openGateway(vfs.NewMem(), config.Default())
	defer g.store.Close()
	ask := func(name subject.Subject, time int64, guaranteed, retained bool) entry.Entry {
		m := message.Message{Subject: name, ReplyTo: "/$inbox/a" + name, Data: []byte("1"), Retained: retained}
		return entry.Publish{Time: time, Items: []entry.Item{{Message: m, Guaranteed: guaranteed}}}
	}
	now := 2 * answerWindow.Milliseconds()
	must(g.apply([]entry.Entry{
		entry.Define{Settings: protocol.Settings{Name: "c", Subject: "/queued", MaxBytes: 1 << 20}},
		ask("/trimmed", 1, true, false), ask("/queued", 1, true, false), entry.Trim{Through: 2},
		ask("/history", 1, true, false), ask("/snapshot", 1, false, true), ask("/standard", 1, false, false), ask("/recent", now, false, false),
	}))

	ctx, stop := context.WithCancel(t.Context())
	ran := make(chan error)
	go func() { ran <- g.journal.Run(ctx, g.apply) }()
	must((&requestSweep{gateway: g}).step(ctx, now))
	stop()
	must(0, <-ran)

	var kept []subject.Subject
	for _, r := range must(g.store.Requests(entry.Request{}, 10)) {
		kept = append(kept, r.Subject)
	}
	if want := []subject.Subject{"/history", "/queued", "/recent", "/snapshot"}; !slices.Equal(kept, want) {
		t.Errorf("kept %q, want %q", kept, want)
	}
}
