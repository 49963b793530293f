package display

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/tidegate/tidegate/server/cli/client"
)

// A Screen keeps the latest result of a window in one place on a terminal, above a line with its total and the last remark.
// Nothing else may write to the terminal meanwhile.
type Screen struct {
	out    *Output
	height func() int

	rows   *client.Rows // nil before the first result
	status string
	drawn  int // lines
}

// Screen returns nil unless o is a terminal that shows text and can move its cursor.
func (o *Output) Screen() *Screen {
	if o.json || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Screen{out: o, height: func() int {
		const usual = 24
		if _, height, err := term.GetSize(int(o.file.Fd())); err == nil && height > 0 {
			return height
		}
		return usual
	}}
}

// Window replaces the rows.
func (s *Screen) Window(r client.Rows) error {
	s.rows = &r
	return s.draw()
}

// Status replaces the remark.
func (s *Screen) Status(status string) {
	s.status = status
	_ = s.draw() // the next result would fail too
}

// A line is cut at the terminal's edge, and the rows at its height, so that the cursor can find the first line again.
const (
	cursorUp   = "\x1b[%dA"
	noWrap     = "\r\x1b[?7l"
	eraseLine  = "\x1b[K"
	eraseBelow = "\x1b[J"
	wrap       = "\x1b[?7h"
)

func (s *Screen) draw() error {
	var text []byte
	if s.rows != nil {
		const otherLines = 2 // the total's, and the cursor's
		fitting := *s.rows
		fitting.Messages = fitting.Messages[:min(len(fitting.Messages), max(s.height()-otherLines, 0))]
		text = fmt.Appendf(s.out.formatRows(fitting), "%s  ", fitting.Span())
	}
	text = fmt.Appendf(text, "%s\n", s.out.paint(yellow, s.status))

	var frame bytes.Buffer
	if s.drawn > 0 {
		fmt.Fprintf(&frame, cursorUp, s.drawn)
	}
	frame.WriteString(noWrap)
	s.drawn = 0
	for line := range bytes.Lines(text) {
		frame.WriteString(eraseLine)
		frame.Write(line)
		s.drawn++
	}
	frame.WriteString(eraseBelow + wrap)
	_, err := s.out.w.Write(frame.Bytes())
	return err
}
