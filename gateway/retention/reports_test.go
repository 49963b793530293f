package retention

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/gateway/consumer"
	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/entry"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestMarkIsForgottenOnceItCancelsNothing(t *testing.T) {
	publish := func(name subject.Subject, supersedes ...subject.Pattern) entry.Entry {
		return entry.Publish{Time: 1, Items: []entry.Item{{Message: message.Message{Subject: name}, Guaranteed: true, Supersedes: supersedes}}}
	}
	n := sweepAfter(t, func(ctx context.Context, n *Node) { testkit.Must(0, n.forgetSuperseded(ctx)) },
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
