package query

import (
	"bytes"
	"slices"
	"strings"
)

var fieldOperators = []string{"$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$nin", "$exists", "$not", "$contains"}

var comparisons = map[string]operator{"$eq": opEqual, "$gt": opGreater, "$gte": opGreaterOrEqual, "$lt": opLess, "$lte": opLessOrEqual}

func unknownOperator(name string) error {
	return invalid("has the unknown operator %.40q; use %s, $and or $or", name, strings.Join(fieldOperators, ", "))
}

// operators reads an object such as {"$gte":1,"$lt":5}.
func (p *parser) operators(field int, clauses []clause) (node, error) {
	return all(clauses, func(c clause) (node, error) { return p.operator(field, c) })
}

func (p *parser) operator(field int, c clause) (node, error) {
	if c.name == "$not" {
		clauses := clausesOf(c.value)
		if !slices.ContainsFunc(clauses, clause.isOperator) {
			return node{}, p.misuse(field, c, `operators, such as {"$gt":5}, or use $ne`)
		}
		return not(p.operators(field, clauses))
	}
	if err := p.countCondition(); err != nil {
		return node{}, err
	}
	if op, found := comparisons[c.name]; found {
		return node{op: op, field: field, operand: appendKey(nil, c.value)}, nil
	}
	switch c.name {
	case "$ne":
		return node{op: opEqual, negated: true, field: field, operand: appendKey(nil, c.value)}, nil
	case "$in":
		return p.in(field, c)
	case "$nin":
		return not(p.in(field, c))
	case "$exists":
		return p.exists(field, c)
	case "$contains":
		return p.contains(field, c)
	case "$and", "$or":
		return node{}, invalid(`has %s inside the field %.40q; it joins whole filters, as in {"%[1]s":[{"a":1},{"b":2}]}`, c.name, p.paths[field])
	}
	if c.isOperator() {
		return node{}, unknownOperator(c.name)
	}
	return node{}, invalid("has %.40q among the operators of %.40q; reach a nested field with a dotted path, or compare a whole object with $eq", c.name, p.paths[field])
}

func (p *parser) misuse(field int, c clause, want string) error {
	return invalid("gives %s of %.40q the value %.40s; give %s", c.name, p.paths[field], c.value, want)
}

func (p *parser) in(field int, c clause) (node, error) {
	if c.value[0] != '[' {
		return node{}, p.misuse(field, c, "a list, such as [1,2]")
	}
	n := node{op: opIn, field: field, set: map[string]struct{}{}}
	var key []byte
	for _, e := range elements(c.value) {
		p.values++
		if p.values > maxValues {
			return node{}, tooLarge("lists more than %d values; use fewer", maxValues)
		}
		if slices.ContainsFunc(clausesOf(e), clause.isOperator) {
			return node{}, p.misuse(field, clause{c.name, e}, "plain values, and join conditions with $or")
		}
		key = appendKey(key[:0], e)
		n.set[string(key)] = struct{}{}
	}
	return n, nil
}

var zeroKey = appendKey(nil, []byte("0"))

func (p *parser) exists(field int, c clause) (node, error) {
	n := node{op: opExists, field: field}
	switch tagOf(c.value[0]) {
	case tagBool:
		n.negated = c.value[0] == 'f'
	case tagNumber: // MongoDB's users often write 1 and 0
		n.negated = bytes.Equal(appendKey(nil, c.value), zeroKey)
	default:
		return node{}, p.misuse(field, c, "true or false")
	}
	return n, nil
}

func (p *parser) contains(field int, c clause) (node, error) {
	if c.value[0] != '"' {
		return node{}, p.misuse(field, c, "a string")
	}
	text := unquote(c.value)
	p.searches++
	switch {
	case p.searches > maxSearches:
		return node{}, tooLarge("has $contains more than %d times; use fewer", maxSearches)
	case len(text) > maxSearchBytes:
		return node{}, tooLarge("gives $contains more than %d bytes; search for less", maxSearchBytes)
	}
	s := newSearch(string(text))
	p.searchRunes += len(s.text)
	return node{op: opContains, field: field, search: s}, nil
}
