package wire

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A PayloadKind says what data has been made of the bytes that a device or a broker has sent.
type PayloadKind uint8

// The kinds of payload.
const (
	JSONPayload  PayloadKind = iota // compacted
	TextPayload                     // as a JSON string
	BytesPayload                    // unchanged
)

// DataOf returns a payload as JSON if it is that, as a string if it is other text, and else as bytes. The result may share its memory.
func DataOf(payload []byte) ([]byte, PayloadKind) {
	if !utf8.Valid(payload) {
		return payload, BytesPayload
	}
	// Saying why something is not JSON takes longer than all the rest.
	if start := bytes.TrimLeft(payload, whitespace); len(start) > 0 && strings.IndexByte(`{["-0123456789tfn`, start[0]) >= 0 {
		if data, err := CompactJSON(payload); err == nil {
			return data, JSONPayload
		}
	}
	if bytes.ContainsFunc(payload, func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }) {
		return payload, BytesPayload
	}
	data, _ := jsontext.AppendQuote(nil, payload) // it is valid UTF-8
	return data, TextPayload
}
