package message

import (
	"bytes"
	"iter"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/fault"
)

// The bounds of a message's headers.
const (
	MaxHeaders         = 64
	MaxHeadersBytes    = 8 << 10 // as JSON
	MaxHeaderNameBytes = 255
)

// Headers are the strings that a publisher sends beside the data, as the text of a JSON object. Empty is none.
type Headers string

// NewHeaders returns the headers with these names and values, in this order.
func NewHeaders(pairs iter.Seq2[string, string]) (Headers, error) {
	var names []string
	var text []byte
	for name, value := range pairs {
		switch {
		case name == "" || len(name) > MaxHeaderNameBytes:
			return "", fault.Errorf(fault.BadRequest, "the header name %.40q is %d bytes long; use 1 to %d", name, len(name), MaxHeaderNameBytes)
		case slices.Contains(names, name):
			return "", fault.Errorf(fault.BadRequest, "the header %.40q appears twice; give it once", name)
		case len(names) == MaxHeaders:
			return "", fault.Errorf(fault.TooLarge, "the message has more than %d headers; put the others into its data", MaxHeaders)
		}
		names = append(names, name)

		var err error
		if text, err = appendHeader(append(text, ','), name, value); err != nil {
			return "", fault.Errorf(fault.BadRequest, "the header %.40q is not UTF-8; send bytes as base64", name)
		}
		if len(text)+len("}") > MaxHeadersBytes {
			return "", fault.Errorf(fault.TooLarge, "the headers are more than %d bytes as JSON; put what is long into the data", MaxHeadersBytes)
		}
	}
	if text == nil {
		return "", nil
	}
	return Headers("{" + string(text[1:]) + "}"), nil
}

// appendHeader spells the name "data" with an escape. A client finds the text of a message's data after the first ,"data": of its frame.
func appendHeader(dst []byte, name, value string) (_ []byte, err error) {
	if name == "data" {
		dst = append(dst, `"d\u0061ta"`...)
	} else if dst, err = jsontext.AppendQuote(dst, name); err != nil {
		return nil, err
	}
	return jsontext.AppendQuote(append(dst, ':'), value)
}

// All yields each name and its value, in order.
func (h Headers) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if h == "" {
			return
		}
		decoder := jsontext.NewDecoder(bytes.NewBufferString(string(h)))
		next := func() string {
			token, _ := decoder.ReadToken() // NewHeaders wrote it
			return token.String()
		}
		next()
		for decoder.PeekKind() == '"' {
			if !yield(next(), next()) {
				return
			}
		}
	}
}
