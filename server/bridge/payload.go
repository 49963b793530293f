package bridge

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/internal/wire"
)

// dataOf returns a broker's payload as JSON if it is that, as a string if it is other text, and else as bytes.
func dataOf(payload []byte) (data []byte, binary bool) {
	if data, err := wire.CompactJSON(payload); err == nil {
		return data, false
	}
	notText := func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }
	if !utf8.Valid(payload) || bytes.ContainsFunc(payload, notText) {
		return payload, true
	}
	data, _ = jsontext.AppendQuote(nil, payload) // it is valid UTF-8
	return data, false
}

// Payload returns what a broker gets for a message: bytes and strings as they are, and
// other data as JSON. A deletion has no payload and no type.
func Payload(d *push.Delivery) (payload []byte, contentType string) {
	data, binary := d.Data()
	switch {
	case d.Deleted:
		return nil, ""
	case binary:
		return data, "application/octet-stream"
	case data[0] == '"':
		if text, err := jsontext.AppendUnquote([]byte{}, data); err == nil {
			return text, "text/plain; charset=utf-8"
		}
	}
	return data, "application/json"
}
