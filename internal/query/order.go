package query

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

// An Order is a parsed "order_by". Ties go by subject, so the zero Order is by subject alone.
type Order struct {
	terms []term
	key   string
}

type term struct {
	path       Path // or byTime, or bySubject
	descending bool
}

// What an order can use beside the data.
const (
	byTime    Path = "$time"
	bySubject Path = "$subject"
)

// foreignDirection finds a direction as other tools write it. As a path, it would match nothing and so sort nothing.
var foreignDirection = regexp.MustCompile(`(?i)[ :=](asc|desc|-1)$|[:=]1$|^[-+]`)

// ParseOrder reads terms such as "customer.name", "-total", "$time" and "-$subject", where "-" means descending.
// It fails with [fault.BadRequest] or [fault.TooLarge].
func ParseOrder(terms []string) (Order, error) {
	if len(terms) > maxTerms {
		return Order{}, fault.Errorf(fault.TooLarge, `"order_by" has more than %d terms; use fewer`, maxTerms)
	}
	var o Order
	for _, text := range terms {
		name, descending := strings.CutPrefix(text, "-")
		path, err := parsePath(name)
		switch {
		case err != nil:
			return Order{}, err
		case foreignDirection.MatchString(name):
			return Order{}, fault.Errorf(fault.BadRequest, `"order_by" has %.40q; give fields such as total, or -total for descending`, text)
		case name[0] == '$' && path != byTime && path != bySubject:
			return Order{}, fault.Errorf(fault.BadRequest, `"order_by" has the unknown term %.40q; use a path in the data, %s or %s`, name, byTime, bySubject)
		case slices.ContainsFunc(o.terms, func(t term) bool { return t.path == path }):
			return Order{}, fault.Errorf(fault.BadRequest, `"order_by" has %.40q twice; give it once`, name)
		}
		o.terms = append(o.terms, term{path, descending})
		o.key += fmt.Sprintf("%q", text)
	}
	return o, nil
}

// Key returns a string that only equal orders share.
func (o Order) Key() string {
	return o.key
}

// AppendKey appends bytes that sort as the row does. They end with its subject, and for the zero Order are
// only that. Of each value, the first 1,024 bytes count. The data is valid, compact JSON, or nil.
func (o Order) AppendKey(dst, data []byte, time int64, name subject.Subject) []byte {
	for _, t := range o.terms {
		start := len(dst)
		switch t.path {
		case byTime:
			dst = binary.BigEndian.AppendUint64(dst, uint64(time)^1<<63)
		case bySubject:
			dst = appendString(dst, []byte(name))
		default:
			dst = t.appendKey(dst, data)
		}
		if t.descending {
			invert(dst[start:])
		}
	}
	return append(dst, name...)
}

// appendKey appends the key of the value that the term sorts data by.
func (t term) appendKey(dst, data []byte) []byte {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	list := appendSortValues((*buffer)[:0], root(data), t.path)
	if cap(list) <= maxBufferBytes {
		*buffer = list
	}

	// Of several values, the one that would come first counts.
	first, list := cutKey(list)
	for len(list) > 0 {
		var key []byte
		key, list = cutKey(list)
		if bytes.Compare(key, first) > 0 == t.descending {
			first = key
		}
	}
	const tagBytes = 1
	return append(dst, first[:min(len(first), tagBytes+maxTermBytes)]...)
}

// appendSortValues is [appendValues] by the rules of MongoDB's sort. It adds at least one, and none is missing.
func appendSortValues(list, value []byte, p Path) []byte {
	null := []byte("null")
	value, p = descend(value, p)
	switch {
	case value == nil:
		return appendValue(list, null)
	case value[0] != '[':
		return appendValue(list, value)
	case string(value) == "[]" && p == "":
		return append(binary.LittleEndian.AppendUint32(list, 1), tagEmptyArray)
	case string(value) == "[]":
		return appendValue(list, null)
	}

	if step, rest := p.cut(); indexOf(step) >= 0 {
		switch e := element(value, indexOf(step)); {
		case e == nil:
		case rest == "" && string(e) != "[]":
			return appendValue(list, e) // whole, even if it is an array
		default:
			return appendSortValues(list, e, rest)
		}
	}
	for _, e := range elements(value) {
		switch {
		case p == "":
			list = appendValue(list, e)
		case e[0] == '{':
			list = appendSortValues(list, e, p)
		default:
			list = appendValue(list, null)
		}
	}
	return list
}
