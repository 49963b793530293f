package report

import (
	"errors"
	"testing"
)

func TestTableComparesOnlySoundRuns(t *testing.T) {
	speed, load := Metric{Name: "Speed", Compared: true}, Metric{Name: "Load"}
	run := func(v float64) Run { return Run{Figures: map[Metric]float64{speed: v, load: 50}} }
	overloaded := run(1)
	overloaded.Overloaded, overloaded.Remarks = true, []string{"took 3 of 9"}

	table := Table{Title: "race", Metrics: []Metric{speed, load}, Rows: []Row{
		{Name: "ours", Ours: true, Runs: []Run{run(30), run(10), run(12)}},
		{Name: "sound", Baseline: true, Runs: []Run{run(4)}},
		{Name: "slow", Baseline: true, Runs: []Run{overloaded}},
		{Name: "lossy", Baseline: true, Runs: []Run{run(99), {Err: errors.New("a gap")}}},
	}}
	const want = `### race

| Setup | Speed | Load |
| --- | ---: | ---: |
| ours | 12.0 (10.0–30.0) | 50.0 (50.0–50.0) |
| sound | 4.00 | 50.0 |
| slow (**did not keep up**) | 1.00 | 50.0 |
| lossy | **failed** | **failed** |
| ours ÷ sound | 3.00 × |  |

- slow, run 1: took 3 of 9
- lossy, run 2 failed: a gap
`
	if got := table.Markdown(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if !table.Failed() {
		t.Error("a table with a failed run has not failed")
	}
	if table.Rows = table.Rows[:3]; table.Failed() {
		t.Error("a table without a failed run has failed")
	}
}
