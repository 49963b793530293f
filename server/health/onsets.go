package health

import (
	"maps"
	"strings"
	"time"
)

// relapseWithin returns how soon a finding must be made again to count as the same.
func relapseWithin(kind Kind) time.Duration {
	if kind == bridgeFailing || kind == nodeSilent { // nodes take turns at a bridge, and silence shows only when someone asks
		return 15 * time.Second
	}
	return 3 * checkInterval
}

// onsets remember when each finding was first made.
type onsets map[identity]onset

type identity struct {
	kind, name, nodes string
}

type onset struct {
	since, last int64
}

// stamp gives a time to each finding that has none, and forgets those that have ended.
func (o onsets) stamp(found findings, now int64) findings {
	maps.DeleteFunc(o, func(id identity, at onset) bool { return elapsed(at.last, now) > relapseWithin(Kind(id.kind)) })
	for i, f := range found {
		if f.Since != 0 {
			continue
		}
		id := identity{f.Kind, f.Name, strings.Join(f.Nodes, " ")}
		at, known := o[id]
		if !known {
			at.since = now
		}
		o[id], found[i].Since = onset{at.since, now}, at.since
	}
	return found
}
