//go:build unix

package processtest

import (
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit/admin"
	"github.com/tidegate/tidegate/internal/testkit/rig"
	"github.com/tidegate/tidegate/internal/wire"
)

func TestAnyNodeTellsTheHealthOfAll(t *testing.T) {
	c := newCluster(t)
	x, y := c.join(), c.join(rig.Settings{"limits.connections": 1, "history.max_age": "99d"})
	wantAboutY := func(asked *node, kinds ...string) {
		t.Helper()
		for _, kind := range kinds {
			eventually(t, kind+" is found", func() bool {
				h := admin.Health(asked.API)
				for _, f := range h.Findings {
					if f.Kind == kind {
						return h.Status == wire.Warning && len(h.Nodes) == 2 && len(f.Nodes) == 1 && strings.HasSuffix(f.Nodes[0], y.port())
					}
				}
				return false
			})
		}
	}
	y.Dial()
	wantAboutY(x, "limit_near", "settings_differ")
	wantAboutY(y, "limit_near", "settings_differ")
	y.Kill()
	wantAboutY(x, "node_down")
}
