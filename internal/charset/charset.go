// Package charset turns text, as editors and other systems save it, into UTF-8.
package charset

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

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
	encoding, err := htmlindex.Get(declared)
	if err != nil {
		return nil, fmt.Errorf("the charset %.40q is unknown; send UTF-8", declared)
	}
	switch name, _ := htmlindex.Name(encoding); name {
	case "utf-8":
		return text, CheckUTF8(text)
	case "utf-16le":
		return decodeUTF16(text, binary.LittleEndian)
	case "utf-16be":
		return decodeUTF16(text, binary.BigEndian)
	}
	decoded, err := encoding.NewDecoder().Bytes(text)
	if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) || isASCII(declared) && len(decoded) != len(text) {
		return nil, fmt.Errorf("the text is not valid %s; declare its real charset or send UTF-8", declared)
	}
	return decoded, nil
}

var marks = []struct{ bytes, charset string }{{"\xef\xbb\xbf", "utf-8"}, {"\xff\xfe", "utf-16le"}, {"\xfe\xff", "utf-16be"}}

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

func decodeUTF16(text []byte, order binary.ByteOrder) ([]byte, error) {
	decoded := make([]byte, 0, len(text))
	for at := 0; at < len(text); at += 2 {
		if at+2 > len(text) {
			return nil, fmt.Errorf("the text is not valid UTF-16: it ends in half a character at offset %d; send all of it", at)
		}
		r := rune(order.Uint16(text[at:]))
		if utf16.IsSurrogate(r) {
			if at+4 <= len(text) {
				r = utf16.DecodeRune(r, rune(order.Uint16(text[at+2:])))
			}
			if r <= 0xffff {
				return nil, fmt.Errorf("the text is not valid UTF-16: unpaired surrogate at offset %d; send whole characters", at)
			}
			at += 2
		}
		decoded = utf8.AppendRune(decoded, r)
	}
	return decoded, nil
}
