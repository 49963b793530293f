package query

import (
	"bytes"
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/testkit"
)

// This file evaluates queries the slow and obvious way, on trees, and shares no code with the package.

type kind int

// In MongoDB's order.
const (
	emptyArray kind = iota // only in a sort
	null
	number
	text
	object
	array
	boolean
)

// A tree is a JSON value. Nil is a missing one.
type tree struct {
	kind     kind
	number   *big.Float
	text     string   // of a string or a boolean
	names    []string // of an object
	children []*tree
}

func parseTree(json []byte) *tree {
	return readTree(jsontext.NewDecoder(bytes.NewReader(json), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)))
}

func readTree(d *jsontext.Decoder) *tree {
	switch token := testkit.Must(d.ReadToken()); token.Kind() {
	case 'n':
		return &tree{kind: null}
	case '"':
		return &tree{kind: text, text: token.String()}
	case 't', 'f':
		return &tree{kind: boolean, text: token.String()}
	case '0':
		if exact, ok := new(big.Int).SetString(token.String(), 10); ok {
			return &tree{kind: number, number: new(big.Float).SetInt(exact)}
		}
		f, _ := strconv.ParseFloat(token.String(), 64)
		return &tree{kind: number, number: big.NewFloat(f)}
	case '[':
		t := &tree{kind: array}
		for d.PeekKind() != ']' {
			t.children = append(t.children, readTree(d))
		}
		testkit.Must(d.ReadToken())
		return t
	default:
		t := &tree{kind: object}
		for d.PeekKind() != '}' {
			name, child := readTree(d).text, readTree(d)
			if i := slices.Index(t.names, name); i >= 0 {
				t.children[i] = child
			} else {
				t.names, t.children = append(t.names, name), append(t.children, child)
			}
		}
		testkit.Must(d.ReadToken())
		return t
	}
}

func (t *tree) orNull() *tree {
	return cmp.Or(t, &tree{kind: null})
}

func (t *tree) member(name string) *tree {
	if i := slices.Index(t.names, name); i >= 0 {
		return t.children[i]
	}
	return nil
}

// asDocument returns t if it has fields, and otherwise nothing.
func (t *tree) asDocument() *tree {
	if t.kind != object {
		return nil
	}
	return t
}

func compareTrees(a, b *tree) int {
	if a.kind != b.kind {
		return cmp.Compare(a.kind, b.kind)
	}
	if a.kind == number {
		return a.number.Cmp(b.number)
	}
	for i := range min(len(a.children), len(b.children)) {
		order := cmp.Compare(a.children[i].kind, b.children[i].kind)
		if a.kind == object {
			order = cmp.Or(order, cmp.Compare(a.names[i], b.names[i]))
		}
		if order = cmp.Or(order, compareTrees(a.children[i], b.children[i])); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(a.children), len(b.children)), cmp.Compare(a.text, b.text))
}

// reach returns the values that a condition on a path is tried on.
func reach(t *tree, path []string) (values []*tree) {
	switch {
	case t == nil, len(path) == 0 && t.kind != array:
		return []*tree{t}
	case len(path) == 0:
		return append(slices.Clone(t.children), t)
	case t.kind != array:
		return reach(t.member(path[0]), path[1:])
	}
	for i, child := range t.children {
		if child.kind == object {
			values = append(values, reach(child, path)...)
		}
		if strconv.Itoa(i) == path[0] && len(path) == 1 {
			values = append(values, child)
		} else if strconv.Itoa(i) == path[0] && (child.kind == object || child.kind == array) {
			values = append(values, reach(child, path[1:])...)
		}
	}
	return values
}

func naiveMatch(where, document *tree) bool {
	passes := func(part *tree) bool { return naiveMatch(part, document) }
	for i, name := range where.names {
		var holds bool
		switch operand := where.children[i]; {
		case name == "$or":
			holds = slices.ContainsFunc(operand.children, passes)
		case name == "$and":
			holds = !slices.ContainsFunc(operand.children, func(part *tree) bool { return !passes(part) })
		case len(operand.names) > 0 && strings.HasPrefix(operand.names[0], "$"):
			holds = meetsAll(reach(document.asDocument(), strings.Split(name, ".")), operand)
		default:
			holds = meets(reach(document.asDocument(), strings.Split(name, ".")), "$eq", operand)
		}
		if !holds {
			return false
		}
	}
	return true
}

func meetsAll(values []*tree, operators *tree) bool {
	return !slices.ContainsFunc(operators.names, func(op string) bool { return !meets(values, op, operators.member(op)) })
}

func meets(values []*tree, op string, operand *tree) bool {
	switch op {
	case "$ne":
		return !meets(values, "$eq", operand)
	case "$nin":
		return !meets(values, "$in", operand)
	case "$not":
		return !meetsAll(values, operand)
	case "$in":
		return slices.ContainsFunc(operand.children, func(one *tree) bool { return meets(values, "$eq", one) })
	case "$exists":
		wanted := operand.text == "true" || operand.kind == number && operand.number.Sign() != 0
		return slices.ContainsFunc(values, func(v *tree) bool { return v != nil }) == wanted
	case "$contains":
		search := regexp.MustCompile("(?i)" + regexp.QuoteMeta(operand.text))
		return slices.ContainsFunc(values, func(v *tree) bool { return v.orNull().kind == text && search.MatchString(v.text) })
	}
	orders := map[string][]int{"$eq": {0}, "$gt": {1}, "$gte": {0, 1}, "$lt": {-1}, "$lte": {-1, 0}}[op]
	return slices.ContainsFunc(values, func(v *tree) bool {
		return v.orNull().kind == operand.kind && slices.Contains(orders, compareTrees(v.orNull(), operand))
	})
}

// sortValues returns the values of which an order takes the least or the greatest.
func sortValues(t *tree, path []string) (values []*tree) {
	switch {
	case t == nil, len(path) == 0 && t.kind != array:
		return []*tree{t.orNull()}
	case t.kind != array:
		return sortValues(t.member(path[0]), path[1:])
	case len(path) == 0 && len(t.children) == 0:
		return []*tree{{kind: emptyArray}}
	case len(path) == 0:
		return t.children
	case len(t.children) == 0:
		return []*tree{{kind: null}}
	}
	for i, child := range t.children {
		switch {
		case strconv.Itoa(i) != path[0]:
			values = append(values, sortValues(child.asDocument(), path)...)
		case len(path) == 1 && len(child.children) > 0:
			return []*tree{child}
		default:
			return sortValues(child, path[1:])
		}
	}
	return values
}

func naiveCompare(terms []string, a, b *tree) int {
	for _, term := range terms {
		name, descending := strings.CutPrefix(term, "-")
		as, bs := sortValues(a.asDocument(), strings.Split(name, ".")), sortValues(b.asDocument(), strings.Split(name, "."))
		order := compareTrees(slices.MinFunc(as, compareTrees), slices.MinFunc(bs, compareTrees))
		if descending {
			order = compareTrees(slices.MaxFunc(bs, compareTrees), slices.MaxFunc(as, compareTrees))
		}
		if order != 0 {
			return order
		}
	}
	return 0
}
