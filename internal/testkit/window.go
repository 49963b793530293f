package testkit

import (
	"fmt"
	"strings"
)

// A Window is what a client makes of the frames of one: its latest result.
type Window struct {
	Rows  []Frame
	Total int

	fresh []Frame // the messages since that result
}

// Apply takes the next frame, and reports whether that has completed a result. It panics at a row that was never sent.
func (w *Window) Apply(f Frame) bool {
	if f.Op == "message" {
		w.fresh = append(w.fresh, f)
	}
	if f.Op != "window" {
		return false
	}
	var rows []Frame
	for _, run := range f.Rows {
		if pair, kept := run.([]any); kept {
			rows = append(rows, w.Rows[int(pair[0].(float64)):][:int(pair[1].(float64))]...)
		} else {
			count := int(run.(float64))
			rows, w.fresh = append(rows, w.fresh[:count]...), w.fresh[count:]
		}
	}
	*w = Window{Rows: rows, Total: f.Total}
	return true
}

// Next reads frames through the next result, and returns that in the form "/a /b of 7".
func (w *Window) Next(next func() Frame) string {
	for {
		f := next()
		if f.Op == "error" {
			return f.Raw
		}
		if w.Apply(f) {
			return w.String()
		}
	}
}

func (w *Window) String() string {
	var text strings.Builder
	for _, row := range w.Rows {
		text.WriteString(row.Subject + " ")
	}
	return fmt.Sprintf("%sof %d", &text, w.Total)
}
