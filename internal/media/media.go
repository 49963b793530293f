// Package media decides, by its content type, what kind of data a body becomes.
package media

import (
	"bytes"
	"strings"
)

// A Kind is what a content type says of a body.
type Kind int

// The kinds. All but Bytes are text.
const (
	Unstated Kind = iota // JSON if it is that, and otherwise a string
	JSON
	Text
	Bytes
)

// KindOf takes a media type in lower case and without parameters, which may be empty.
func KindOf(mediaType string) Kind {
	switch {
	case mediaType == "application/json" || strings.HasSuffix(mediaType, "+json"):
		return JSON
	case mediaType == "" || mediaType == "application/x-www-form-urlencoded": // curl's default
		return Unstated
	case strings.HasPrefix(mediaType, "text/"):
		return Text
	default:
		return Bytes
	}
}

// AsJSON returns what parse makes of text, or nil if the text is to be a string.
// Text that was meant as JSON never becomes a string: it gets the error of parse.
func (k Kind) AsJSON(text []byte, parse func([]byte) ([]byte, error)) ([]byte, error) {
	if k == Text {
		return nil, nil
	}
	data, err := parse(text)
	if err != nil && k == Unstated && bytes.IndexAny(bytes.TrimSpace(text), "{[") != 0 {
		return nil, nil
	}
	return data, err
}
