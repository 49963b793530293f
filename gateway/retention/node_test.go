package retention

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/gateway/revocation"
	"github.com/tidegate/tidegate/gateway/state"
	"github.com/tidegate/tidegate/gateway/tenant"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/member"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

// startNode returns one that applies entries until the test ends, and runs no sweep.
func startNode(t testing.TB, cfg config.Config) *Node {
	store := testkit.Must(history.Open(vfs.NewMem(), "store", slog.New(slog.DiscardHandler)))
	testkit.Must(0, store.BeginEpoch(1, message.Guaranteed, nil))
	n := &Node{
		Journal: journal.Local(), Store: store, Hub: fanout.NewHub(store, store.State(), 1<<20, new(fanout.Counters)),
		Policy: policy.NewLive(policy.Of(cfg), member.Table{}),
	}
	n.Tenants = tenant.NewTable(store, n.Policy.Load().Budgets)
	machine := testkit.Must(state.Load(store, state.Node{Latest: n.Hub, Revocations: revocation.NewTable(nil)}))
	var applying sync.Mutex
	n.Consumers = func(f func(consumer.Engine)) {
		applying.Lock()
		defer applying.Unlock()
		f(machine.Consumers())
	}
	apply := func(entries []entry.Entry) ([]entry.Outcome, error) {
		applying.Lock()
		defer applying.Unlock()
		commit, err := machine.Apply(entries)
		if err != nil {
			return nil, err
		}
		n.Tenants.Show(commit, time.Now())
		n.Hub.Deliver(commit)
		return commit.Outcomes, nil
	}
	testkit.Must(apply([]entry.Entry{entry.Raise{Level: member.Shared}}))

	ran := make(chan error)
	go func() { ran <- n.Journal.Run(t.Context(), apply) }()
	t.Cleanup(func() {
		testkit.Must(0, <-ran)
		testkit.Must(0, store.Close())
	})
	return n
}

// sweepAfter applies the entries to a new node, and then runs a sweep on it.
func sweepAfter(t *testing.T, sweep func(context.Context, *Node), entries ...entry.Entry) *Node {
	n := startNode(t, config.Default())
	for _, e := range entries {
		testkit.Must(n.commit(t.Context(), e))
	}
	sweep(t.Context(), n)
	return n
}
