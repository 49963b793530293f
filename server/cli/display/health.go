package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/wire"
)

// Health writes a paragraph for each finding, or one line of JSON.
func (o *Output) Health(h wire.Health) error {
	if o.json {
		return o.writeJSON(wire.Marshal(h))
	}
	var text strings.Builder
	if len(h.Findings) == 0 {
		fmt.Fprintln(&text, o.paint(green, "ok"), "Nothing is wrong.")
	}
	for _, f := range h.Findings {
		tone := yellow
		if f.Severity == wire.Failing {
			tone = red
		}
		line := func(label, value string) {
			if value != "" {
				fmt.Fprintf(&text, "%s %s\n", o.paint(faint, fmt.Sprintf("%7s", label)), escape(value))
			}
		}
		fmt.Fprintln(&text, o.paint(tone, string(f.Severity)), escape(f.Summary))
		line("detail", f.Detail)
		line("on", strings.Join(f.Nodes, ", "))
		line("since", time.UnixMilli(f.Since).Format(time.DateTime))
		line("to do", f.Action)
		text.WriteByte('\n')
	}
	if h.Omitted > 0 {
		fmt.Fprintf(&text, "There are %d more of these kinds.\n", h.Omitted)
	}
	_, err := fmt.Fprint(o.w, text.String())
	return err
}
