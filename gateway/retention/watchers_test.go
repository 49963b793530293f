package retention

import (
	"log/slog"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestPastWatchersNeitherPileUpNorKeepRetentionPaused(t *testing.T) {
	n := newSweptNode(t, 1_000_000, 1, func(c *config.Config) { c.Subjects = config.Rules{{Match: "/rooms/*", Watchers: new(true)}} })
	n.Log = slog.New(slog.DiscardHandler)
	n.publish(alice, "/**", 0, 1, always("/rooms/1"))
	n.publish(0, "/**", 0, 500, numbered("/$watchers/rooms/%d"))
	n.now += 2 * time.Minute.Milliseconds()

	paused := &enforcer{node: n.Node, terms: sweepTerms{policy: n.Policy.Load()}}
	testkit.Must(0, paused.review(t.Context(), n.now))
	if paused.warnAt != 0 {
		t.Error("retention would stay paused")
	}

	n.sweep()
	if left := n.left("/$watchers/**"); len(left) > 0 || n.Store.Subjects() > 1+10+1 {
		t.Errorf("history has %v, and memory %d subjects", left, n.Store.Subjects())
	}
	n.wantGaps(0, map[subject.Pattern]bool{"/**": false, "/$watchers/rooms/0": true})
}
