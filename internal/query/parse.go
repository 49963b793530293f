package query

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/fault"
)

// ParseFilter reads the JSON of a "where". It fails with [fault.BadRequest] or [fault.TooLarge].
// The empty filter is nil. The result shares no memory with text.
func ParseFilter(text []byte) (*Filter, error) {
	text, err := compactFilter(text)
	if err != nil || string(text) == "{}" {
		return nil, err
	}
	var p parser
	root, err := p.filter(text)
	if err != nil {
		return nil, err
	}
	const conditionBytes, valueBytes, runeBytes = 256, 64, 8
	key := appendKey(nil, text)
	sum := sha256.Sum256(key)
	size := len(key) + p.conditions*conditionBytes + p.values*valueBytes + p.searchRunes*runeBytes
	return &Filter{root: root, paths: p.paths, key: string(sum[:]), size: size}, nil
}

// compactFilter checks that text is JSON within the limits, and returns it without whitespace.
func compactFilter(text []byte) ([]byte, error) {
	if len(text) > maxFilterBytes {
		return nil, tooLarge("is longer than %d KiB; shorten it", maxFilterBytes>>10)
	}
	if !utf8.Valid(text) {
		return nil, invalid("is not UTF-8; send JSON in UTF-8")
	}
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)} // as data is read
	compact := jsontext.Value(text).Clone()
	if err := compact.Compact(lenient...); err != nil {
		return nil, invalid(`is not JSON (%.120s); send an object such as {"status":"open"}`, strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	for d := jsontext.NewDecoder(bytes.NewBuffer(compact), lenient...); d.StackDepth() <= maxDepth; {
		if _, err := d.ReadToken(); err != nil {
			return compact, nil // the end
		}
	}
	return nil, tooLarge("is nested more than %d levels deep; flatten it", maxDepth)
}

func invalid(format string, args ...any) error {
	return fault.Errorf(fault.BadRequest, `"where" `+format, args...)
}

func tooLarge(format string, args ...any) error {
	return fault.Errorf(fault.TooLarge, `"where" `+format, args...)
}

// A parser builds the nodes of one filter, and counts what is limited.
type parser struct {
	paths       []Path
	conditions  int
	values      int
	searches    int
	searchRunes int
}

// A clause is a member of an object in a filter.
type clause struct {
	name  string
	value []byte
}

func (c clause) isOperator() bool {
	return strings.HasPrefix(c.name, "$")
}

// clausesOf returns the members of an object, and nothing for any other value.
func clausesOf(value []byte) (clauses []clause) {
	for i := 1; value[0] == '{' && i < len(value)-1; {
		quoted, v, next := memberAt(value, i)
		clauses = append(clauses, clause{string(unquote(quoted)), v})
		i = next
	}
	return lastOfEach(clauses, func(c clause) string { return c.name })
}

// join returns the node for all of some nodes, or for any of them.
func join(op operator, nodes []node) node {
	if len(nodes) == 1 {
		return nodes[0]
	}
	return node{op: op, children: nodes}
}

func not(n node, err error) (node, error) {
	n.negated = !n.negated
	return n, err
}

// all returns the node that holds if every clause does.
func all(clauses []clause, parse func(clause) (node, error)) (node, error) {
	var nodes []node
	for _, c := range clauses {
		n, err := parse(c)
		if err != nil {
			return node{}, err
		}
		nodes = append(nodes, n)
	}
	return join(opAnd, nodes), nil
}

func (p *parser) filter(value []byte) (node, error) {
	if value[0] != '{' {
		return node{}, invalid(`has %.40s where a filter belongs; give an object such as {"status":"open"}`, value)
	}
	if string(value) == "{}" {
		return node{op: opAnd}, p.countCondition()
	}
	return all(clausesOf(value), p.clause)
}

func (p *parser) clause(c clause) (node, error) {
	switch {
	case c.name == "$and":
		return p.filters(opAnd, c)
	case c.name == "$or":
		return p.filters(opOr, c)
	case slices.Contains(fieldOperators, c.name):
		return node{}, invalid(`has %s without a field; write {"field":{"%[1]s":…}}`, c.name)
	case c.isOperator():
		return node{}, unknownOperator(c.name)
	}

	field, err := p.field(c.name)
	if err != nil {
		return node{}, err
	}
	if operators := clausesOf(c.value); slices.ContainsFunc(operators, clause.isOperator) {
		return p.operators(field, operators)
	}
	return p.operator(field, clause{"$eq", c.value})
}

func (p *parser) filters(op operator, c clause) (node, error) {
	if c.value[0] != '[' || string(c.value) == "[]" {
		return node{}, invalid(`gives %s %.40s; give a list of one or more filters, such as [{"a":1},{"b":2}]`, c.name, c.value)
	}
	var nodes []node
	for _, e := range elements(c.value) {
		n, err := p.filter(e)
		if err != nil {
			return node{}, err
		}
		nodes = append(nodes, n)
	}
	return join(op, nodes), nil
}

// field returns the index of a path among the filter's.
func (p *parser) field(name string) (int, error) {
	if i := slices.Index(p.paths, Path(name)); i >= 0 {
		return i, nil
	}
	if len(p.paths) == maxPaths {
		return 0, tooLarge("reads more than %d fields; use fewer", maxPaths)
	}
	path, err := parsePath(name)
	p.paths = append(p.paths, path)
	return len(p.paths) - 1, err
}

func (p *parser) countCondition() error {
	p.conditions++
	if p.conditions > maxConditions {
		return tooLarge("has more than %d conditions; use $in for a list of values", maxConditions)
	}
	return nil
}
