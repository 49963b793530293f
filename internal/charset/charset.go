// Package charset turns text, as editors and other systems save it, into UTF-8.
package charset

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// Decode returns text as UTF-8 without a byte-order mark. A mark wins over the
// declared charset, and with neither the text must be UTF-8. Nothing is ever
// replaced: bytes that are invalid in their encoding are an error.
func Decode(text []byte, declared string) ([]byte, error) {
	if bytes.HasPrefix(text, []byte(utf32Mark)) {
		return nil, errors.New("the text is UTF-32, which is not supported; encode it as UTF-8")
	}
	for _, mark := range marks {
		if rest, ok := bytes.CutPrefix(text, []byte(mark.bytes)); ok {
			text, declared = rest, mark.charset
			break
		}
	}
	if declared == "" {
		return text, CheckUTF8(text)
	}
	enc, err := htmlindex.Get(declared)
	if err != nil {
		return nil, fmt.Errorf("the charset %.40q is unknown; send UTF-8", declared)
	}
	name, _ := htmlindex.Name(enc)
	switch name {
	case "utf-8":
		return text, CheckUTF8(text)
	case "utf-16le", "utf-16be":
		return decodeUTF16(text, enc)
	}
	decoded, err := enc.NewDecoder().Bytes(text)
	if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) || isASCII(declared) && len(decoded) != len(text) {
		return nil, fmt.Errorf("the text is not valid %s; declare its real charset or send UTF-8", declared)
	}
	return decoded, nil
}

// The marks are not left to x/text's BOMOverride, which hides the charset that it finds and replaces invalid bytes.
var marks = []struct{ bytes, charset string }{{"\xef\xbb\xbf", "utf-8"}, {"\xff\xfe", "utf-16le"}, {"\xfe\xff", "utf-16be"}}

// Marked returns the charset whose byte-order mark begins with the first two bytes of text, or nothing.
func Marked(text []byte) string {
	for _, mark := range marks {
		if bytes.HasPrefix(text, []byte(mark.bytes[:2])) {
			return mark.charset
		}
	}
	return ""
}

// utf32Mark starts like the mark of UTF-16, which would read the text as every other character NUL.
const utf32Mark = "\xff\xfe\x00\x00"

// isASCII knows the names that the web's index reads as windows-1252, which would accept any byte.
func isASCII(name string) bool {
	return slices.Contains([]string{"ascii", "us-ascii", "ansi_x3.4-1968"}, strings.ToLower(strings.TrimSpace(name)))
}

// CheckUTF8 returns an error that points at the first invalid byte, if there is one.
func CheckUTF8(text []byte) error {
	if utf8.Valid(text) {
		return nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("the text is not valid UTF-8: byte %#x at offset %d; encode it as UTF-8", text[at], at)
		}
		at += size
	}
}

// decodeUTF16 encodes its result again to find a fault, since the decoder puts U+FFFD
// in place of one, and the text may have that character too.
func decodeUTF16(text []byte, enc encoding.Encoding) ([]byte, error) {
	decoded, _ := enc.NewDecoder().Bytes(text) // neither direction can fail
	again, _ := enc.NewEncoder().Bytes(decoded)
	for at := 0; at < len(text); at += 2 {
		if at+1 == len(text) {
			return nil, fmt.Errorf("the text is not valid UTF-16: it ends in half a character at offset %d; send all of it", at)
		}
		if !bytes.HasPrefix(again[at:], text[at:at+2]) {
			return nil, fmt.Errorf("the text is not valid UTF-16: unpaired surrogate at offset %d; send whole characters", at)
		}
	}
	return decoded, nil
}
