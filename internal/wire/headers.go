package wire

import (
	"cmp"
	"errors"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
)

// headers reads an object of strings, which in a query is JSON text too. A null is a header that was not set.
func (f field) headers(into *message.Headers) error {
	s := newScanner(f.value)
	defer s.release()
	if s.PeekKind() != '{' {
		return f.invalid(`an object of strings, such as {"traceparent":"00-…"}`)
	}

	var malformed, refused error
	*into, refused = message.NewHeaders(func(yield func(name, value string) bool) {
		malformed = s.each('}', func() error {
			name, value, err := s.header()
			if err == nil && value != nil && !yield(name, *value) {
				return errStopped
			}
			return err
		})
	})
	return cmp.Or(refused, malformed, s.end())
}

var errStopped = errors.New("the reader has stopped")

// header reads one member of that object.
func (s *scanner) header() (name string, value *string, _ error) {
	quoted, err := s.value()
	if err == nil {
		err = field{name: "headers", value: quoted}.text(&name)
	}
	if err != nil {
		return "", nil, err
	}
	given, err := s.value()
	switch {
	case err != nil || string(given) == "null":
		return name, nil, err
	case given[0] != '"':
		return name, nil, fault.Errorf(fault.BadRequest, "the header %.40q is not a string; put its value in quotes", name)
	}
	value = new(string)
	return name, value, field{name: "headers", value: given}.text(value)
}
