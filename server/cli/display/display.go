// Package display writes what the commands have to say: for a person on a
// terminal, as JSON Lines anywhere else.
package display

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mattn/go-colorable"
	"golang.org/x/term"

	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/cli/client"
)

// An Output is standard output or standard error. Each line is one write, at once.
type Output struct {
	w        io.Writer
	terminal bool
	file     *os.File // if it is a terminal
	color    bool
	json     bool
}

// New returns the Output that suits w. With forceJSON, a terminal gets JSON too.
func New(w io.Writer, forceJSON bool) *Output {
	o := &Output{w: w, terminal: IsTerminal(w)}
	o.json = forceJSON || !o.terminal
	o.color = o.terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	if o.terminal {
		o.file = w.(*os.File)
		o.w = colorable.NewColorable(o.file) // for Windows consoles
	}
	return o
}

// IsTerminal reports whether stream is a file that a person sits at.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// WantsJSON reports whether the output is JSON Lines.
func (o *Output) WantsJSON() bool {
	return o.json
}

// writeJSON writes a compact value as one line. Only on a terminal is it changed, to an equal value.
func (o *Output) writeJSON(value []byte) error {
	if o.terminal {
		return o.Text(string(value))
	}
	_, err := fmt.Fprintf(o.w, "%s\n", value)
	return err
}

// table returns a writer that aligns cells, which end in tabs, when it is flushed.
func (o *Output) table() *tabwriter.Writer {
	return tabwriter.NewWriter(o.w, 0, 0, 2, ' ', 0)
}

// Text writes one line.
func (o *Output) Text(line string) error {
	_, err := fmt.Fprintln(o.w, escape(line))
	return err
}

// Status writes a remark on what the command is doing.
func (o *Output) Status(status string) {
	fmt.Fprintln(o.w, o.paint(yellow, "tidegate: "+status))
}

// Error writes why the command failed.
func (o *Output) Error(err error) {
	prefix := o.paint(red, "tidegate:") + " "
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(o.w, prefix+escape(strings.ReplaceAll(line, "\t", "  ")))
		prefix = ""
	}
}

// Result writes the answer to a publish as one line.
func (o *Output) Result(r message.Result) error {
	if o.json {
		return o.writeJSON(wire.Marshal(r))
	}
	verb, as := "published", string(r.QoS)
	if r.Duplicate {
		verb = "already published"
	}
	if r.Seq != 0 {
		as += fmt.Sprintf(" #%d", r.Seq)
	}
	_, err := fmt.Fprintf(o.w, "%s %s as %s\n", verb, o.paint(cyan, string(r.Subject)), escape(as))
	return err
}

const (
	dateLayout = "2006-01-02 "
	timeLayout = dateLayout + "15:04:05.000"
)

// Message writes m as one line.
func (o *Output) Message(m client.Message) error {
	if o.json {
		return o.writeJSON(m.JSON)
	}
	// History spans days and has no types; a subscription is mostly about now.
	stamp, kind := time.UnixMilli(m.Time).Format(timeLayout), ""
	if m.Type != "" {
		kind = o.paint(cmp.Or(typeColors[m.Type], yellow), fmt.Sprintf(" %-10s", m.Type))
		stamp = strings.TrimPrefix(stamp, time.Now().Format(dateLayout))
	}
	_, err := fmt.Fprintf(o.w, "%s%s %s\n", o.paint(faint, stamp), kind, o.describe(m))
	return err
}

// describe returns the seq, the subject and the data of m.
func (o *Output) describe(m client.Message) string {
	seq := "-"
	if m.Seq != 0 {
		seq = fmt.Sprintf("#%d", m.Seq)
	}
	return o.paint(faint, fmt.Sprintf("%6s", seq)) + " " + o.paint(cyan, m.Subject) + " " + o.content(m)
}

// content returns the data of m, and then what came with it. Each is JSON, so that none can pass for another.
func (o *Output) content(m client.Message) string {
	text := o.data(m)
	if m.Append {
		text = o.paint(green, "+") + text
	}
	if m.From != "" {
		text += o.paint(faint, " from "+string(wire.Marshal(m.From)))
	}
	if m.Headers != nil {
		text += o.paint(faint, " headers "+string(m.Headers))
	}
	return text
}

func (o *Output) data(m client.Message) string {
	const previewBytes = 16
	switch {
	case m.Deleted:
		return o.paint(red, "(deleted)")
	case m.Data != nil:
		return escape(string(m.Data))
	case len(m.Bytes) > previewBytes:
		return o.paint(faint, fmt.Sprintf("(%d bytes: % x …)", len(m.Bytes), m.Bytes[:previewBytes]))
	default:
		return o.paint(faint, fmt.Sprintf("(%d bytes: % x)", len(m.Bytes), m.Bytes))
	}
}

type color string

const faint, red, green, yellow, magenta, cyan color = "2", "31", "32", "33", "35", "36"

var typeColors = map[string]color{"snapshot": magenta, "update": green}

// paint returns text, escaped, in a colour if there are colours.
func (o *Output) paint(c color, text string) string {
	if !o.color {
		return escape(text)
	}
	return "\x1b[" + string(c) + "m" + escape(text) + "\x1b[0m"
}

// writeLines writes a line of JSON for each item.
func writeLines[T any](o *Output, items []T) error {
	for _, item := range items {
		if err := o.writeJSON(wire.Marshal(item)); err != nil {
			return err
		}
	}
	return nil
}
