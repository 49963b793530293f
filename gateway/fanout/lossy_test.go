package fanout

import (
	"slices"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/wire"
)

func TestLossySubscriptionSkipsWhatItMissedAndWhatCameBeforeItBegan(t *testing.T) {
	cfg := config.Default()
	cfg.Limits.TailBytes = 4 * config.KiB
	n := newNode(cfg)
	defer n.store.Close()
	r := &reader{out: push.Buffer{Limit: 1 << 20, Encoder: wire.JSON(lines(""))}}
	r.Subscription = testkit.Must(n.SubscribeLossy(subject.Set{"/a"}, fair.Payer{}, noWaker{}))

	publish(n, "/a")
	r.Begin(true)
	publish(n, "/a")
	r.Begin(false)
	testkit.WantOutline(t, r.drainAll(), "update /a 1")

	publish(n, slices.Repeat([]subject.Subject{"/a"}, 100)...)
	testkit.WantOutline(t, r.drainAll())
	publish(n, "/a")
	testkit.WantOutline(t, r.drainAll(), "update /a 1")
	if fell, behind := n.counters.FellBehind.Load(), n.counters.Behind.Load(); fell != 1 || behind != 0 {
		t.Errorf("it fell behind %d times, and %d are behind", fell, behind)
	}
}
