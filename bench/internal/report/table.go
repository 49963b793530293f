// Package report turns the runs of a workload into a Markdown table of
// medians, spreads and ratios.
package report

import (
	"fmt"
	"slices"
	"strings"
)

// A Metric is a column of a table.
type Metric struct {
	Name     string // with its unit
	Compared bool   // whether a ratio between servers means something
	More     bool   // whether more is better
}

// A Run is the outcome of one workload on one server, once.
type Run struct {
	Figures    map[Metric]float64
	Overloaded bool     // the server carried less than the load asked of it
	Remarks    []string // what a reader must know to judge the figures
	Err        error    // why the run failed; it then has no figures
}

// A Row holds all the runs of one setup.
type Row struct {
	Name     string
	Ours     bool
	Baseline bool // whether our other rows are divided by this one
	Runs     []Run
}

// A Table holds all the runs of one workload.
type Table struct {
	Title   string
	Metrics []Metric
	Rows    []Row
}

// Failed reports whether any run failed.
func (t Table) Failed() bool {
	return slices.ContainsFunc(t.Rows, Row.failed)
}

// HasPeer reports whether any row is another server's.
func (t Table) HasPeer() bool {
	return slices.ContainsFunc(t.Rows, func(r Row) bool { return !r.Ours })
}

// Markdown returns the table, with a ratio for each pair of our row and a
// baseline, and below it all that went wrong. One failed run voids its row, and
// an overloaded server has figures but no ratio: it did other work.
func (t Table) Markdown() string {
	var b strings.Builder
	line := func(name string, cell func(Metric) string) {
		b.WriteString("| " + name)
		for _, m := range t.Metrics {
			b.WriteString(" | " + cell(m))
		}
		b.WriteString(" |\n")
	}

	fmt.Fprintf(&b, "### %s\n\n", t.Title)
	line("Setup", func(m Metric) string { return m.Name })
	line("---", func(Metric) string { return "---:" })
	for _, r := range t.Rows {
		line(r.label(), r.cell)
	}
	for _, ours := range t.Rows {
		for _, peer := range t.Rows {
			if ours.Ours && !ours.Baseline && peer.Baseline && ours.comparable() && peer.comparable() {
				line(ours.Name+" ÷ "+peer.Name, func(m Metric) string { return ratio(ours, peer, m) })
			}
		}
	}
	if notes := t.notes(); notes != "" {
		b.WriteString("\n" + notes)
	}
	return b.String()
}

// Median returns a row's median, unless the row is absent, has failed or did not keep up.
func (t Table) Median(row string, m Metric) (_ float64, ok bool) {
	i := slices.IndexFunc(t.Rows, func(r Row) bool { return r.Name == row })
	if i < 0 || !t.Rows[i].comparable() {
		return 0, false
	}
	return t.Rows[i].summary(m).median, true
}

func (t Table) notes() string {
	var b strings.Builder
	for _, r := range t.Rows {
		for i, run := range r.Runs {
			if run.Err != nil {
				fmt.Fprintf(&b, "- %s, run %d failed: %v\n", r.Name, i+1, run.Err)
			}
			for _, remark := range run.Remarks {
				fmt.Fprintf(&b, "- %s, run %d: %s\n", r.Name, i+1, remark)
			}
		}
	}
	return b.String()
}

func (r Row) failed() bool {
	return slices.ContainsFunc(r.Runs, func(run Run) bool { return run.Err != nil })
}

func (r Row) overloaded() bool {
	return slices.ContainsFunc(r.Runs, func(run Run) bool { return run.Overloaded })
}

func (r Row) comparable() bool {
	return !r.failed() && !r.overloaded()
}

func (r Row) label() string {
	if r.overloaded() {
		return r.Name + " (**did not keep up**)"
	}
	return r.Name
}

func (r Row) summary(m Metric) summary {
	values := make([]float64, len(r.Runs))
	for i, run := range r.Runs {
		values[i] = run.Figures[m]
	}
	return summarize(values)
}

func (r Row) cell(m Metric) string {
	if r.failed() {
		return "**failed**"
	}
	s := r.summary(m)
	if len(r.Runs) == 1 {
		return Number(s.median)
	}
	return fmt.Sprintf("%s (%s–%s)", Number(s.median), Number(s.lowest), Number(s.highest))
}

func ratio(ours, peer Row, m Metric) string {
	base := peer.summary(m).median
	if !m.Compared || base <= 0 {
		return ""
	}
	return Number(ours.summary(m).median/base) + " ×"
}
