package retention

import (
	"context"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestRequestIsForgottenOnceNobodyCanBeSentIt(t *testing.T) {
	ask := func(name subject.Subject, time int64, guaranteed, retained bool) entry.Entry {
		m := message.Message{Subject: name, ReplyTo: "/$inbox/a" + name, Data: []byte("1"), Retained: retained}
		return entry.Publish{Time: time, Items: []entry.Item{{Message: m, Guaranteed: guaranteed}}}
	}
	now := 2 * answerWindow.Milliseconds()
	n := sweepAfter(t, func(ctx context.Context, n *Node) { testkit.Must((&requestSweep{node: n}).step(ctx, now)) },
		entry.Define{Settings: consume.Settings{Name: "c", Subject: "/queued", MaxBytes: 1 << 20}},
		ask("/trimmed", 1, true, false), ask("/queued", 1, true, false), entry.Trim{Through: 2},
		ask("/history", 1, true, false), ask("/snapshot", 1, false, true), ask("/standard", 1, false, false), ask("/recent", now, false, false),
	)

	var kept []subject.Subject
	for _, r := range testkit.Must(n.Store.Requests(entry.Request{}, 10)) {
		kept = append(kept, r.Subject)
	}
	if want := []subject.Subject{"/history", "/queued", "/recent", "/snapshot"}; !slices.Equal(kept, want) {
		t.Errorf("kept %q, want %q", kept, want)
	}
}
