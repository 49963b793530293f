//go:build unix

package processtest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// total adds up a metric over its labels and the nodes, each of which must have it.
func total(name string, nodes ...*node) (sum float64) {
	for _, n := range nodes {
		n.t.Helper()
		found := false
		for line := range strings.Lines(n.Get("/metrics").Raw) {
			if strings.HasPrefix(line, "tidegate_"+name+" ") || strings.HasPrefix(line, "tidegate_"+name+"{") {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
				must(n.t, err)
				sum, found = sum+value, true
			}
		}
		if !found {
			n.t.Errorf("%s lacks %s", n.Name, name)
		}
	}
	return sum
}

func TestCountersAddUpOverNodesAndExistAtZero(t *testing.T) {
	c := newCluster(t, nil)
	waiting := c.add(rig.Settings{"bridges": []obj{{"name": "b", "type": "mqtt", "servers": []string{"127.0.0.1:1"}, "read": []string{"a"}}}})
	waiting.CutOff()
	waiting.launch()
	for _, name := range []string{
		"published_total", "delivered_total", "resyncs_total", "fell_behind_total", "consumer_dropped_total", "http_errors_total",
		"bridge_published_total", "bridge_skipped_total", "commit_seconds_count",
	} {
		if got := total(name, waiting); got != 0 {
			t.Errorf("%s is %g on a node that has done nothing", name, got)
		}
	}

	x, y, z := c.three()
	x.Define("full", "/kept", obj{"max_bytes": 200, "when_full": "drop"})
	for _, n := range []*node{x, y, y} {
		n.Batch(obj{"subject": "/kept", "data": 1}, obj{"subject": "/a", "data": 2, "qos": "standard"})
	}
	z.AwaitCounts("full", testkit.Counts{Pending: 1, Dropped: 2})
	wantEqual(x, y, z)
	if published, dropped := total("published_total", x, y, z), total("consumer_dropped_total", x, y, z); published != 6 || dropped != 2 {
		t.Errorf("the nodes count %g published and %g dropped, want 6 and 2", published, dropped)
	}
}
