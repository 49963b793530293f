package retention

import (
	"context"
	"log/slog"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/revocation"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestRequestIsForgottenOnceNobodyCanBeSentIt(t *testing.T) {
	store := testkit.Must(history.Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	defer store.Close()
	testkit.Must(0, store.BeginEpoch(1, message.Guaranteed, nil))
	n := &Node{Journal: journal.Local(), Store: store, Hub: fanout.NewHub(store, store.State(), 1<<20, new(fanout.Counters))}
	machine := testkit.Must(state.Load(store, state.Node{Latest: n.Hub, Revocations: revocation.NewTable(nil)}))
	apply := func(entries []entry.Entry) ([]entry.Outcome, error) {
		commit, err := machine.Apply(entries)
		if err != nil {
			return nil, err
		}
		n.Hub.Deliver(commit)
		return commit.Outcomes, nil
	}
	ask := func(name subject.Subject, time int64, guaranteed, retained bool) entry.Entry {
		m := message.Message{Subject: name, ReplyTo: "/$inbox/a" + name, Data: []byte("1"), Retained: retained}
		return entry.Publish{Time: time, Items: []entry.Item{{Message: m, Guaranteed: guaranteed}}}
	}
	now := 2 * answerWindow.Milliseconds()
	testkit.Must(apply([]entry.Entry{
		entry.Raise{Level: member.Shared},
		entry.Define{Settings: consume.Settings{Name: "c", Subject: "/queued", MaxBytes: 1 << 20}},
		ask("/trimmed", 1, true, false), ask("/queued", 1, true, false), entry.Trim{Through: 2},
		ask("/history", 1, true, false), ask("/snapshot", 1, false, true), ask("/standard", 1, false, false), ask("/recent", now, false, false),
	}))

	ctx, stop := context.WithCancel(t.Context())
	ran := make(chan error)
	go func() { ran <- n.Journal.Run(ctx, apply) }()
	testkit.Must((&requestSweep{node: n}).step(ctx, now))
	stop()
	testkit.Must(0, <-ran)

	var kept []subject.Subject
	for _, r := range testkit.Must(store.Requests(entry.Request{}, 10)) {
		kept = append(kept, r.Subject)
	}
	if want := []subject.Subject{"/history", "/queued", "/recent", "/snapshot"}; !slices.Equal(kept, want) {
		t.Errorf("kept %q, want %q", kept, want)
	}
}
