//go:build linux

package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/bench/internal/report"
)

func TestGoalsAreJudgedAgainstThePeersBestSoundRow(t *testing.T) {
	row := func(name string, seconds float64, err error) report.Row {
		return report.Row{Name: name, Runs: []report.Run{{Figures: figures{stormTime: seconds}, Err: err}}}
	}
	table := report.Table{Rows: []report.Row{row("ours", 2, nil), row("slow", 8, nil), row("fast", 4, nil), row("lossy", 1, errors.New("a gap"))}}
	for want, g := range map[string]goal{
		"| storm: ours | " + stormTime.Name + " | 2.00 | slow: 8.00 | 0.250 × | ≤ 0.3 × | holds |": {peer: "slow", or: "lossy", atMost: 0.3},

		"fast: 4.00 | 0.500 × | ≤ 0.3 × | **falls short**": {peer: "slow", or: "fast", atMost: 0.3},
		"0.500 × | ≥ 0.6 × | **":                           {peer: "fast", atLeast: 0.6},
		"not measured":                                     {peer: "lossy", atMost: 9},
		"2.00 |  |  | ≤ 0 | **":                            {absolute: true},
		"0.500 × |  |  |":                                  {peer: "fast"},
		"2.00 |  |  | ≤ 2 | holds":                         {absolute: true, atMost: 2},
	} {
		g.ours, g.metric = "ours", stormTime
		if got := g.verdict("storm", table); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
	rate := report.Metric{Name: stormTime.Name, More: true}
	for _, r := range table.Rows {
		r.Runs[0].Figures[rate] = r.Runs[0].Figures[stormTime]
	}
	if got := (goal{ours: "ours", peer: "fast", or: "slow", metric: rate, atLeast: 1}).verdict("rate", table); !strings.Contains(got, "0.250 ×") {
		t.Errorf("got %q, want the ratio to the higher rate", got)
	}
	if chart := string(report.Chart([]report.Panel{{Name: "a<b", Table: table, Metric: stormTime}})); strings.Count(chart, `stroke-width="15"`) != 3 || !strings.Contains(chart, "a&lt;b") {
		t.Errorf("want a bar for each sound row, and the name as text:\n%s", chart)
	}
}
