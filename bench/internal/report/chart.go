package report

import (
	"bytes"
	"fmt"
	"html"
	"slices"
)

// A Panel is one column of a table, drawn as bars.
type Panel struct {
	Name   string
	Table  Table
	Metric Metric
}

// The layout of a chart, in pixels.
const (
	columns, panelWidth    = 2, 520
	labelWidth, barWidth   = 235, 205
	titleHeight, rowHeight = 42, 21
)

// Chart returns an SVG image of the panels. A bar is a median, and the line at its end spans the runs.
func Chart(panels []Panel) []byte {
	var b bytes.Buffer
	top := 0
	for line := range slices.Chunk(panels, columns) {
		rows := 0
		for i, p := range line {
			fmt.Fprintf(&b, `<g transform="translate(%d %d)">`+"\n", i*panelWidth, top)
			p.draw(&b)
			b.WriteString("</g>\n")
			rows = max(rows, len(p.Table.Rows))
		}
		top += titleHeight + rows*rowHeight + rowHeight/2
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui,sans-serif" font-size="12" fill="#1f2933">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, columns*panelWidth, top, &b)
}

func (p Panel) draw(b *bytes.Buffer) {
	better := "less is better"
	if p.Metric.More {
		better = "more is better"
	}
	fmt.Fprintf(b, `<text x="12" y="26"><tspan font-size="14" font-weight="600">%s</tspan><tspan dx="8" fill="#616e7c">%s; %s</tspan></text>`+"\n",
		html.EscapeString(p.Name), html.EscapeString(p.Metric.Name), better)

	var longest float64
	for _, r := range p.Table.Rows {
		if r.comparable() {
			longest = max(longest, r.summary(p.Metric).highest)
		}
	}
	for i, r := range p.Table.Rows {
		y := titleHeight + i*rowHeight
		fmt.Fprintf(b, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth, y+12, html.EscapeString(r.Name))
		if !r.comparable() {
			fmt.Fprintf(b, `<text x="%d" y="%d" fill="#616e7c">failed or did not keep up</text>`+"\n", labelWidth+8, y+12)
			continue
		}
		s, x, colour := r.summary(p.Metric), func(v float64) float64 { return labelWidth + 8 + v/longest*barWidth }, "#b8c2cc"
		if r.Ours {
			colour = "#0e8fa3"
		}
		fmt.Fprintf(b, `<path d="M%.0f %dH%.0f" stroke="%s" stroke-width="15"/><path d="M%.0f %[2]dH%.0[6]f" stroke="#1f2933"/><text x="%.0f" y="%d">%s</text>`+"\n",
			x(0), y+8, x(s.median), colour, x(s.lowest), x(s.highest), x(s.highest)+6, y+12, Number(s.median))
	}
}
