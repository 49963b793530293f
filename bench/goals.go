//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/bench/internal/report"
)

// A goal bounds the ratio of one row's median to another's.
type goal struct {
	ours, peer      string
	or              string // another row of the peer, which counts if it did better
	metric          report.Metric
	atLeast, atMost float64 // one of them; with neither, and unless it is absolute, the figure is only shown
	absolute        bool    // the bound is on our median itself
}

const goalsHeading = "### Goals\n\n| Workload | Measure | Tidegate | Beside | Ratio | Goal | |\n| --- | --- | ---: | --- | ---: | ---: | --- |\n"

// verdict returns the goal's line under [goalsHeading].
func (g goal) verdict(workload string, table report.Table) string {
	if g.ours != "tidegate" {
		workload += ": " + strings.TrimPrefix(g.ours, "tidegate, ")
	}
	ours, measured := table.Median(g.ours, g.metric)
	reached, beside, ratio := ours, "", ""
	if g.peer != "" {
		peer, base, ok := g.bestPeer(table)
		beside, ratio, measured = peer+": "+report.Number(base), report.Number(ours/base)+" ×", measured && ok
		if !g.absolute {
			reached = ours / base
		}
	}
	bound, verdict := g.judge(reached)
	if !measured {
		return fmt.Sprintf("| %s | %s | | | | %s | not measured, or did not keep up |\n", workload, g.metric.Name, bound)
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s | %s |\n", workload, g.metric.Name, report.Number(ours), beside, ratio, bound, verdict)
}

func (g goal) bestPeer(table report.Table) (row string, median float64, ok bool) {
	median, ok = table.Median(g.peer, g.metric)
	other, sound := table.Median(g.or, g.metric)
	if sound && (!ok || other > median == g.metric.More) {
		return g.or, other, true
	}
	return g.peer, median, ok
}

func (g goal) judge(reached float64) (bound, verdict string) {
	if g.atLeast == 0 && g.atMost == 0 && !g.absolute {
		return "", ""
	}
	bound, holds := fmt.Sprintf("≥ %g", g.atLeast), reached >= g.atLeast
	if g.atLeast == 0 {
		bound, holds = fmt.Sprintf("≤ %g", g.atMost), reached <= g.atMost
	}
	if !g.absolute {
		bound += " ×"
	}
	if !holds {
		return bound, "**falls short**"
	}
	return bound, "holds"
}
