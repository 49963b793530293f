package retention

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/gateway/journal"
	"github.com/tidegate/tidegate/gateway/policy"
	"github.com/tidegate/tidegate/history"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestSweepThatAnotherNodeHasOvertakenTrimsNothingMore(t *testing.T) {
	item := entry.Item{Message: message.Message{Subject: "/a", Data: []byte("1")}, Guaranteed: true}
	n := sweepAfter(t, func(ctx context.Context, first *Node) {
		second := *first // whose view stays as it is now
		second.Hub = fanout.NewHub(first.Store, first.Store.State(), 1<<20, new(fanout.Counters))
		terms := sweepTerms{
			policy: new(policy.InForce), pause: history.Pause{Head: 1}, // which has the oldest go first
			propose: func(ctx context.Context, e entry.Entry) (entry.Outcome, error) {
				return journal.Commit(ctx, first.Journal, e)
			},
		}
		terms.policy.LongestAge, terms.policy.MaxBytes = time.Hour, 7*item.Message.Size()
		for _, terms.node = range []*Node{first, &second} {
			testkit.Must((&floorSweep{sweepTerms: terms}).step(ctx, 1))
		}
	}, entry.Publish{Time: 1, Items: slices.Repeat([]entry.Item{item}, 10)})
	if floor := n.Store.State().Floor; floor != 3 {
		t.Errorf("history is trimmed through %d", floor)
	}
}
