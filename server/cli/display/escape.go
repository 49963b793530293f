package display

import (
	"fmt"
	"strings"
	"unicode"
)

// escape spells out the characters that could command a terminal, break a line or
// reorder it. It spells them as JSON does, so compact JSON keeps its meaning.
func escape(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text { // which also turns invalid bytes into U+FFFD
		if unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
