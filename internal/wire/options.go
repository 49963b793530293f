package wire

import (
	"bytes"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/internal/spelling"
)

// A field is a named value from a client: a member of a JSON object or a parameter
// of a query. One table of [setters] reads both, so they agree in every rule and error.
type field struct {
	name  string
	value []byte
	query bool // value is plain text, not JSON
}

// setters store the fields of a T, by name.
type setters[T any] map[string]func(*T, field) error

// apply stores every field, and refuses those that it does not know.
func (set setters[T]) apply(into *T, fields []field) error {
	for _, f := range fields {
		store, known := set[f.name]
		switch {
		case !known:
			return set.unknown(f)
		case !f.query && string(f.value) == "null" && f.name != "data":
			// Many encoders write null for a field that was not set.
		default:
			if err := store(into, f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (set setters[T]) unknown(f field) error {
	kind := "field"
	if f.query {
		kind = "option"
	}
	if f.query && f.name == "token" {
		return fault.Errorf(fault.BadRequest, "only /v1/sse takes a token in the URL; send it in the Authorization header or, on a WebSocket, with connect")
	}
	if f.name == "from" && set["headers"] != nil {
		return fault.Errorf(fault.BadRequest, `only the server sets "from", under a rule with sender: true; leave it out`)
	}
	if len(set) == 0 {
		return fault.Errorf(fault.BadRequest, "unknown %s %.40q; this request takes none", kind, f.name)
	}
	known := slices.Sorted(maps.Keys(set))
	return fault.Errorf(fault.BadRequest, "unknown %s %.40q; the nearest is %q, of: %s",
		kind, f.name, spelling.Nearest(f.name, known), strings.Join(known, ", "))
}

// applyObject is apply for a text that is one JSON object, such as the example.
func (set setters[T]) applyObject(into *T, text []byte, example string) error {
	fields, err := objectFields(text, example)
	if err != nil {
		return err
	}
	return set.apply(into, fields)
}

func objectFields(text []byte, example string) ([]field, error) {
	s := newScanner(text)
	defer s.release()
	fields, err := s.object(nil, example)
	if err != nil {
		return nil, err
	}
	return fields, s.end()
}

// applyQuery is apply for the query of a URL.
func (set setters[T]) applyQuery(into *T, query string) error {
	if query == "" {
		return nil
	}
	fields, seen := make([]field, 0, 4), make([]string, 0, 4)
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, err := parseParameter(parameter)
		switch {
		case err != nil:
			return fault.Errorf(fault.BadRequest, "the query is malformed: %v; percent-encode its values", err)
		case parameter == "", set[name] == nil && set.ignores(name):
			continue
		case set[name] == nil:
			return set.unknown(field{name: name, query: true})
		case slices.Contains(seen, name):
			return fault.Errorf(fault.BadRequest, "the option %.40q appears twice; give it once", name)
		case value != "":
			fields = append(fields, field{name: name, value: []byte(value), query: true})
		}
		seen = append(seen, name)
	}
	return set.apply(into, fields)
}

// parseParameter follows the rules of [url.ParseQuery], which builds a map.
func parseParameter(parameter string) (name, value string, err error) {
	if strings.Contains(parameter, ";") {
		return "", "", errors.New("it has a semicolon")
	}
	name, value, _ = strings.Cut(parameter, "=")
	if name, err = url.QueryUnescape(name); err == nil {
		value, err = url.QueryUnescape(value)
	}
	return name, value, err
}

// with returns the setters of both tables.
func (set setters[T]) with(more setters[T]) setters[T] {
	both := maps.Clone(set)
	maps.Copy(both, more)
	return both
}

// NoOptions refuses any option in query.
func NoOptions(query string) error {
	return setters[struct{}]{}.applyQuery(nil, query)
}

func (f field) invalid(want string) error {
	return fault.Errorf(fault.BadRequest, "%q is %.60q; it must be %s", f.name, f.value, want)
}

func (f field) text(into *string) (err error) {
	if f.query {
		*into = string(f.value)
		return nil
	}
	if f.value[0] != '"' {
		return fault.Errorf(fault.BadRequest, "%q has the wrong type; give a string", f.name) // the value may be a token
	}
	if *into, err = unquote(f.value); err != nil {
		return fault.Errorf(fault.BadRequest, "%q has half of a surrogate pair; send whole characters", f.name)
	}
	return nil
}

// choice reads one of the given words.
func (f field) choice(words ...string) (string, error) {
	given := func(w string) bool {
		return f.query && string(f.value) == w || !f.query && f.value[0] == '"' && word(f.value) == w
	}
	if i := slices.IndexFunc(words, given); i >= 0 {
		return words[i], nil
	}
	return "", f.invalid(`"` + strings.Join(words, `" or "`) + `"`)
}

func (f field) priority(into *message.Priority) error {
	word, err := f.choice(string(message.High), string(message.Normal), string(message.Low))
	*into = message.Priority(word)
	return err
}

func (f field) boolean() (bool, error) {
	if text := string(f.value); text != "true" && text != "false" {
		return false, f.invalid("true or false")
	}
	return f.value[0] == 't', nil
}

func (f field) integer(least, most int64) (int64, error) {
	digits, fraction, _ := bytes.Cut(f.value, []byte("."))
	if len(bytes.Trim(fraction, "0")) > 0 { // some encoders write 5 as 5.0
		digits = nil
	}
	n, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil || n < least || n > most {
		return 0, f.invalid("an integer from " + strconv.FormatInt(least, 10) + " to " + strconv.FormatInt(most, 10))
	}
	return n, nil
}

// count reads a number of messages.
func (f field) count(into *int, least int64) error {
	n, err := f.integer(least, maxLimit)
	*into = int(n)
	return err
}

func (f field) seq(into *uint64, least int64) error {
	n, err := f.integer(least, maxInteger)
	*into = uint64(n)
	return err
}

func (f field) cursor(into **message.Cursor) error {
	var text string
	err := f.text(&text)
	if text != "" {
		*into = new(message.ParseCursor(text))
	}
	return err
}

// filter reads a "where", which in a query is JSON text too.
func (f field) filter(into **query.Filter) (err error) {
	*into, err = query.ParseFilter(f.value)
	return err
}

// elements reads a JSON list of at most so many.
func (f field) elements(most int, read func(element field) error) error {
	if f.value[0] != '[' {
		return f.invalid("a list")
	}
	s := newScanner(f.value)
	defer s.release()
	count := 0
	err := s.each(']', func() error {
		count++
		if count > most {
			return fault.Errorf(fault.TooLarge, "%q has more than %d items", f.name, most)
		}
		value, err := s.value()
		if err != nil {
			return err
		}
		return read(field{name: f.name + "[]", value: value})
	})
	if err != nil {
		return err
	}
	return s.end()
}
