package retention

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/gateway/consumer"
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

// sweepAfter applies the entries to a new node, and then runs a sweep on it.
func sweepAfter(t *testing.T, sweep func(context.Context, *Node), entries ...entry.Entry) *Node {
	store := testkit.Must(history.Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { _ = store.Close() })
	testkit.Must(0, store.BeginEpoch(1, message.Guaranteed, nil))
	n := &Node{Journal: journal.Local(), Store: store, Hub: fanout.NewHub(store, store.State(), 1<<20, new(fanout.Counters))}
	machine := testkit.Must(state.Load(store, state.Node{Latest: n.Hub, Revocations: revocation.NewTable(nil)}))
	n.Consumers = func(f func(consumer.Engine)) { f(machine.Consumers()) }
	apply := func(entries []entry.Entry) ([]entry.Outcome, error) {
		commit, err := machine.Apply(entries)
		if err != nil {
			return nil, err
		}
		n.Hub.Deliver(commit)
		return commit.Outcomes, nil
	}
	testkit.Must(apply(append([]entry.Entry{entry.Raise{Level: member.Shared}}, entries...)))

	ctx, stop := context.WithCancel(t.Context())
	ran := make(chan error)
	go func() { ran <- n.Journal.Run(ctx, apply) }()
	sweep(ctx, n)
	stop()
	testkit.Must(0, <-ran)
	return n
}

func TestMarkIsForgottenOnceItCancelsNothing(t *testing.T) {
	publish := func(name subject.Subject, supersedes ...subject.Pattern) entry.Entry {
		return entry.Publish{Time: 1, Items: []entry.Item{{Message: message.Message{Subject: name}, Guaranteed: true, Supersedes: supersedes}}}
	}
	n := sweepAfter(t, func(ctx context.Context, n *Node) { testkit.Must(n.forgetSuperseded(ctx, 0)) },
		entry.Define{Settings: consume.Settings{Name: "c", Subject: "/queued/*", MaxBytes: 1 << 20}},
		publish("/trimmed"), publish("/queued/before"), publish("/x", "/trimmed", "/*/before", "/queued/after"), publish("/queued/after"),
		entry.ForgetReports{Before: 2}, publish("/x", "/reported"), entry.Trim{Through: 5},
	)
	n.Consumers(func(consumers consumer.Engine) {
		if kept := slices.Sorted(maps.Keys(consumers.Marks().Through(9))); !slices.Equal(kept, []subject.Pattern{"/*/before", "/reported"}) {
			t.Errorf("it has kept %q", kept)
		}
	})
}
