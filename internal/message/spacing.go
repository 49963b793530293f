package message

import (
	"encoding/binary"
	"strings"
)

// Spacing is the whitespace that a text has beyond its compact form, so that JSON need not be kept twice. Each run of one
// character is the number of compact bytes before it, as a uvarint, and a byte with its length and which character it is.
type Spacing []byte

const (
	spaces  = " \t\n\r"
	maxRun  = 256 / len(spaces)
	runUnit = byte(len(spaces))
)

// SpacingOf returns what must be put into compact to give text.
func SpacingOf(text, compact []byte) (s Spacing) {
	for len(text) > len(compact) {
		gap := 0
		for gap < len(compact) && text[gap] == compact[gap] {
			gap++
		}
		text, compact = text[gap:], compact[gap:]
		run := 1
		for run < min(maxRun, len(text)-len(compact)) && text[run] == text[0] {
			run++
		}
		s = append(binary.AppendUvarint(s, uint64(gap)), byte(run-1)*runUnit+byte(strings.IndexByte(spaces, text[0])))
		text = text[run:]
	}
	return s
}

// Restore appends the text that s and compact were made from.
func (s Spacing) Restore(dst, compact []byte) []byte {
	for len(s) > 0 {
		gap, n := binary.Uvarint(s)
		if n <= 0 || n == len(s) || gap > uint64(len(compact)) {
			break
		}
		dst, compact = append(dst, compact[:gap]...), compact[gap:]
		for range s[n]/runUnit + 1 {
			dst = append(dst, spaces[s[n]%runUnit])
		}
		s = s[n+1:]
	}
	return append(dst, compact...)
}
