package cluster

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/gateway/cluster/embedded"
	"github.com/tidegate/tidegate/internal/clock"
)

func TestWrongClockOfALeadingNodeCountsOnce(t *testing.T) {
	now := time.Now()
	right, wrong := clock.Reading{Time: now, Taken: now}, clock.Reading{Time: now.Add(time.Hour), Taken: now}
	keeper := timekeeper{connection: &connection{own: new(embedded.Server)}}

	clocks, _ := keeper.otherClocks([]clock.Reading{right, wrong}, wrong)
	if got := median(now, clocks); got != right {
		t.Errorf("of three nodes, the cluster goes by %v", got)
	}
	if _, witnesses := keeper.otherClocks([]clock.Reading{wrong}, wrong); witnesses != 1 {
		t.Errorf("one other node counts as %d", witnesses)
	}
}
