package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// An Object is a JSON object whose members keep their order, and whose values
// stay byte for byte as they were written.
type Object []Member

// A Member is a name and its value, in JSON.
type Member struct {
	Name  string
	Value []byte
}

// Text returns a member whose value is a string, which must be valid UTF-8.
func Text(name, value string) Member {
	quoted, _ := jsontext.AppendQuote(nil, value)
	return Member{name, quoted}
}

// ParseObject splits one JSON value into its members. Judging them is left to the server.
func ParseObject(value []byte) (Object, error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	var o Object
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		o = append(o, Member{name, value.Clone()})
	}
	return o, nil
}

// get returns an option of a message, or nil if it is unset. As for the server, null and "" set nothing.
func (o Object) get(name string) []byte {
	for _, m := range o {
		if m.Name == name && string(m.Value) != "null" && string(m.Value) != `""` {
			return m.Value
		}
	}
	return nil
}

// Has reports whether o sets an option.
func (o Object) Has(name string) bool {
	return o.get(name) != nil
}

// Deletes reports whether o is a deletion.
func (o Object) Deletes() bool {
	return string(o.get("deleted")) == "true"
}

// Fill returns o with those of defaults that it leaves unset.
func (o Object) Fill(defaults ...Member) Object {
	for _, m := range defaults {
		if o.get(m.Name) == nil {
			o = append(o.without(m.Name), m)
		}
	}
	return o
}

func (o Object) without(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return slices.Contains(names, m.Name) })
}

func (o Object) appendTo(out []byte) []byte {
	out = append(out, '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.Name)
		out = append(out, ':')
		out = append(out, m.Value...)
	}
	return append(out, '}')
}

// keepObject decodes an object into fields, and stores it in whole, less the members named in omit.
func keepObject(value []byte, whole *[]byte, fields any, omit ...string) error {
	o, err := ParseObject(value)
	if err != nil {
		return err
	}
	*whole = o.without(omit...).appendTo(nil)
	return json.Unmarshal(value, fields)
}
