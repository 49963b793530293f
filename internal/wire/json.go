package wire

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/charset"
	"github.com/tidegate/tidegate/internal/fault"
)

// A scanner reads JSON and hands out values as slices of the original text, so that
// digits, escapes and key order are never touched. It does not check UTF-8.
type scanner struct {
	jsontext.Decoder
	source bytes.Buffer
	text   []byte
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(text []byte) *scanner {
	s := scanners.Get().(*scanner)
	s.reset(text)
	return s
}

func (s *scanner) release() {
	s.reset(nil)
	scanners.Put(s)
}

func (s *scanner) reset(text []byte) {
	s.text, s.source = text, *bytes.NewBuffer(text)
	s.Reset(&s.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// value reads the next value whole.
func (s *scanner) value() ([]byte, error) {
	v, err := s.ReadValue()
	if err != nil {
		return nil, s.fault(err)
	}
	end := int(s.InputOffset())
	return s.text[end-len(v) : end : end], nil
}

// each reads an array or an object through its closing bracket, calling element to read each part.
func (s *scanner) each(closing jsontext.Kind, element func() error) error {
	if _, err := s.ReadToken(); err != nil {
		return s.fault(err)
	}
	for s.PeekKind() != closing {
		if err := element(); err != nil {
			return err
		}
	}
	_, err := s.ReadToken()
	return s.fault(err)
}

// object appends the fields of the next value to fields. After an error, it returns those before it.
func (s *scanner) object(fields []field, example string) ([]field, error) {
	if s.PeekKind() != '{' {
		if _, err := s.value(); err != nil {
			return fields, err
		}
		return fields, fault.Errorf(fault.BadRequest, "this is not a JSON object; send one such as %s", example)
	}
	err := s.each('}', func() error {
		name, err := s.value()
		if err != nil {
			return err
		}
		f := field{name: word(name)}
		if f.value, err = s.value(); err != nil {
			return err
		}
		if len(fields) == maxFields {
			return fault.Errorf(fault.BadRequest, "the object has more than %d fields; put your own fields inside \"data\"", maxFields)
		}
		if slices.ContainsFunc(fields, func(have field) bool { return have.name == f.name }) {
			return fault.Errorf(fault.BadRequest, "the field %.40q appears twice; give it once", f.name)
		}
		fields = append(fields, f)
		return nil
	})
	return fields, err
}

const maxFields = 32

// more reports whether anything but whitespace is left.
func (s *scanner) more() bool {
	return len(s.rest()) > 0
}

func (s *scanner) rest() []byte {
	return bytes.TrimLeft(s.text[s.InputOffset():], whitespace)
}

const whitespace = " \t\r\n"

// end fails if anything but whitespace is left.
func (s *scanner) end() error {
	if !s.more() {
		return nil
	}
	return s.faultAt(len(s.text)-len(s.rest()), "more follows the first value")
}

func (s *scanner) fault(err error) error {
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !errors.Is(err, io.ErrUnexpectedEOF) {
		return s.faultAt(int(syntax.ByteOffset), syntax.Err.Error())
	}
	return s.faultAt(len(s.text), "it ends too early")
}

func (s *scanner) faultAt(offset int, cause string) error {
	before := s.text[:min(offset, len(s.text))]
	line := bytes.Count(before, []byte("\n")) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return fault.Errorf(fault.BadRequest, "invalid JSON at line %d, column %d (offset %d): %s; send one well-formed value", line, column, offset, cause)
}

// CompactJSON checks that text is one JSON value in UTF-8 and removes the whitespace
// between its tokens. The result may share memory with text.
func CompactJSON(text []byte) ([]byte, error) {
	if err := checkUTF8(text); err != nil {
		return nil, err
	}
	s := newScanner(text)
	defer s.release()
	value, err := s.value()
	if err != nil {
		return nil, err
	}
	return compact(value), cmp.Or(s.end(), CheckDepth(value, MaxDepth))
}

// MaxDepth keeps data readable inside a frame or a page: parsers, ours too, give up at some depth.
const MaxDepth = 1000

// CheckDepth returns an error if valid JSON is nested deeper than most.
func CheckDepth(valid []byte, most int) error {
	if len(valid) <= 2*most || bytes.Count(valid, []byte("["))+bytes.Count(valid, []byte("{")) <= most {
		return nil
	}
	s := newScanner(valid)
	defer s.release()
	for s.StackDepth() <= most {
		if _, err := s.ReadToken(); err != nil {
			return nil // the end, since it has been scanned
		}
	}
	return fault.Errorf(fault.BadRequest, "the data is nested more than %d levels deep (limits.json_depth); flatten it, or send it as a string", most)
}

func compact(valid []byte) []byte {
	for _, space := range []byte(whitespace) {
		if bytes.IndexByte(valid, space) >= 0 {
			value := jsontext.Value(valid).Clone()
			_ = value.Compact() // it has been scanned
			return value
		}
	}
	return valid
}

// commonWords are those of a publish, which so takes no memory for them.
var commonWords = []string{"subject", "data", "qos", "guaranteed", "standard", "idempotency_key"}

// word returns a string that should be one of the protocol's. A broken one is then refused as unknown.
func word(quoted []byte) string {
	for _, w := range commonWords {
		if string(quoted[1:len(quoted)-1]) == w {
			return w
		}
	}
	w, _ := unquote(quoted)
	return w
}

// unquote fails on half of a surrogate pair, which has no UTF-8 form.
func unquote(quoted []byte) (string, error) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1]), nil
	}
	text, err := jsontext.AppendUnquote(nil, quoted)
	return string(text), err
}

func checkUTF8(text []byte) error {
	if err := charset.CheckUTF8(text); err != nil {
		return fault.Errorf(fault.BadRequest, "%v", err)
	}
	return nil
}
