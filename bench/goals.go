//go:build linux

package main

import (
	"fmt"

	"github.com/tidegate/tidegate/bench/internal/report"
)

// A goal bounds the ratio of one row's median to another's.
type goal struct {
	ours, peer      string
	or              string // another row of the peer, which counts if it did better
	metric          report.Metric
	atLeast, atMost float64 // one of them
	absolute        bool    // the bound is on our median itself
}

const goalsHeading = "### Goals\n\n| Workload | Measure | Goal | Reached | |\n| --- | --- | ---: | ---: | --- |\n"

// verdict returns the goal's line under [goalsHeading].
func (g goal) verdict(workload string, table report.Table) string {
	measure, unit := g.ours+": "+g.metric.Name, ""
	reached, measured := table.Median(g.ours, g.metric)
	if !g.absolute {
		peer := g.peer
		base, ok := table.Median(peer, g.metric)
		if other, sound := table.Median(g.or, g.metric); sound && (!ok || other > base == g.metric.More) {
			peer, base, ok = g.or, other, true
		}
		measure, unit, reached, measured = g.ours+" ÷ "+peer+": "+g.metric.Name, " ×", reached/base, measured && ok
	}
	bound, holds := fmt.Sprintf("≥ %g%s", g.atLeast, unit), reached >= g.atLeast
	if g.atLeast == 0 {
		bound, holds = fmt.Sprintf("≤ %g%s", g.atMost, unit), reached <= g.atMost
	}
	figure, verdict := report.Number(reached)+unit, "holds"
	if !measured {
		figure, verdict = "", "not measured"
	} else if !holds {
		verdict = "**falls short**"
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s |\n", workload, measure, bound, figure, verdict)
}
