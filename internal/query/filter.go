// Package query filters and orders JSON documents as MongoDB does.
//
// Every value becomes a key, a string of bytes that compares as the value does (key.go). A path gives a
// document's keys (field.go), a filter is a tree of conditions on them, and an order joins them into one.
package query

import (
	"bytes"
	"sync"
)

// A Filter is a parsed "where". It is immutable and safe for concurrent use. A nil Filter matches everything.
type Filter struct {
	root  node
	paths []Path
	key   string
	size  int
}

// A Row gives the fields of one document.
type Row interface {
	// Field returns what the filter's i-th path gives. It is asked only when needed, and maybe more than once.
	Field(i int) *Field
}

// Key returns a short string that only equal filters share. They have the same paths, in the same order.
func (f *Filter) Key() string {
	if f == nil {
		return ""
	}
	return f.key
}

// Paths returns the distinct paths that the filter reads. The caller must not change them.
func (f *Filter) Paths() []Path {
	if f == nil {
		return nil
	}
	return f.paths
}

// Size returns about how many bytes the filter holds.
func (f *Filter) Size() int {
	if f == nil {
		return 0
	}
	return f.size
}

// Match reports whether a row passes. It does not allocate.
func (f *Filter) Match(r Row) bool {
	return f == nil || f.root.match(r)
}

// MatchData reports whether a document passes. It is valid, compact JSON, or nil.
func (f *Filter) MatchData(data []byte) bool {
	if f == nil {
		return true
	}
	d := documents.Get().(*document)
	d.data, d.paths = data, f.paths
	matched := f.root.match(d)
	clear(d.fields[:len(f.paths)])
	d.data, d.paths, d.extracted = nil, nil, [maxPaths]bool{}
	documents.Put(d)
	return matched
}

// A document is a Row that extracts each field when it is first asked for.
type document struct {
	data      []byte
	paths     []Path
	fields    [maxPaths]Field
	extracted [maxPaths]bool
}

var documents = sync.Pool{New: func() any { return new(document) }}

func (d *document) Field(i int) *Field {
	if !d.extracted[i] {
		d.fields[i], d.extracted[i] = Extract(d.paths[i], d.data), true
	}
	return &d.fields[i]
}

type operator uint8

const (
	opAnd operator = iota
	opOr
	opExists
	opEqual
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual
	opIn
	opContains
)

// A node joins other nodes, or is a condition, which holds if any value of its field meets it.
type node struct {
	op      operator
	negated bool

	children []node // of opAnd and opOr

	field   int                 // its index in the filter's paths
	operand []byte              // the key to compare with
	set     map[string]struct{} // the keys of opIn
	search  *search             // of opContains
}

func (n *node) match(r Row) bool {
	if n.op == opAnd || n.op == opOr {
		decisive := n.op == opOr
		for i := range n.children {
			if n.children[i].match(r) == decisive {
				return decisive != n.negated
			}
		}
		return decisive == n.negated
	}

	f := r.Field(n.field)
	if f.list == nil {
		return n.accepts(f.short[:f.n]) != n.negated
	}
	for key, rest := []byte(nil), f.list; len(rest) > 0; {
		key, rest = cutKey(rest)
		if n.accepts(key) {
			return !n.negated
		}
	}
	return n.negated
}

// accepts reports whether one value meets the condition. But for $exists, a missing one is null.
func (n *node) accepts(key []byte) bool {
	if n.op == opExists {
		return len(key) > 0
	}
	if len(key) == 0 {
		key = nullKey
	}
	switch n.op {
	case opEqual:
		return bytes.Equal(key, n.operand)
	case opIn:
		_, found := n.set[string(key)]
		return found
	case opContains:
		return key[0] == tagString && n.search.foundIn(key[1:len(key)-1])
	}

	if key[0] != n.operand[0] {
		return false // only values of one type are less or greater
	}
	switch order := bytes.Compare(key, n.operand); n.op {
	case opLess:
		return order < 0
	case opLessOrEqual:
		return order <= 0
	case opGreater:
		return order > 0
	default:
		return order >= 0
	}
}
