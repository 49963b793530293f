package query

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/testkit"
)

// A generator makes JSON from so few words that filters often match.
type generator struct{ *rand.Rand }

// pick returns one of some words with spaces between them.
func (g generator) pick(words string) string {
	all := strings.Fields(words)
	return all[g.IntN(len(all))]
}

func (g generator) list(least, most int, item func() string) string {
	items := make([]string, least+g.IntN(most-least+1))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, ",")
}

func (g generator) scalar() string {
	switch g.IntN(4) {
	case 0:
		return g.pick(`0.1 0.10000000000000001 -1.5 1e999 9007199254740992 9007199254740993 9007199254740993.0 -9007199254740993
			-9007199254740995 99999999999999999999999 100000000000000000000001 1e23`)
	case 1:
		return g.pick(`"" "a" "A" "ab" "\u0061" "a\u0000" "a\u0001" "é" "É" "😀" "\ud83d" "\\" ",\"a\":" "{" "}]" "more-than-fifteen-bytes"`)
	default:
		return g.pick(`null null true false 0 -0 1 1.0 1e0 2 "a"`)
	}
}

func (g generator) object(depth, most int) string {
	return "{" + g.list(0, most, func() string {
		return g.pick(`"a" "a" "a" "a" "a" "b" "b" "b" "ab" "0" "0" "1" "a/" "a\/" "\u0061"`) + ":" + g.value(depth-1)
	}) + "}"
}

func (g generator) value(depth int) string {
	switch n := g.IntN(30); {
	case depth <= 0 || n < 10:
		return g.scalar()
	case n == 10:
		return g.object(1, 2*fewMembers)
	case n < 20:
		return g.object(depth, 3)
	default:
		return "[" + g.list(0, 3, func() string { return g.value(depth - 1) }) + "]"
	}
}

func (g generator) path() string {
	steps := []string{g.pick("a a b")}
	for range g.IntN(1 + g.IntN(4)) {
		steps = append(steps, g.pick("a a b 0 0 1 a/"))
	}
	return strings.Join(steps, ".")
}

func (g generator) operand() string {
	return g.value(g.IntN(3))
}

func (g generator) operators(depth int) string {
	return "{" + g.list(1, 1+g.IntN(2), func() string {
		switch op := g.pick(strings.Join(fieldOperators, " ")); {
		case op == "$not" && depth > 0:
			return `"$not":` + g.operators(depth-1)
		case op == "$not" || op == "$exists":
			return `"$exists":` + g.pick("true false 1 0")
		case op == "$in" || op == "$nin":
			return `"` + op + `":[` + g.list(0, 4, g.operand) + "]"
		case op == "$contains":
			return `"$contains":` + g.pick(`"" "A" "É" "\u0001" "FIFTEEN"`)
		default:
			return `"` + op + `":` + g.operand()
		}
	}) + "}"
}

func (g generator) filter(depth int) string {
	return "{" + g.list(1, 1+g.IntN(2), func() string {
		switch n := g.IntN(5); {
		case n == 0 && depth > 0:
			return g.pick(`"$and":[ "$or":[`) + g.list(1, 3, func() string { return g.filter(depth - 1) }) + "]"
		case n == 1:
			return `"` + g.path() + `":` + g.operand()
		default:
			return `"` + g.path() + `":` + g.operators(2)
		}
	}) + "}"
}

func TestQueriesAgreeWithANaiveEvaluator(t *testing.T) {
	for _, seed := range testkit.Seeds(2) {
		t.Logf("repeat with SEED=%d", seed)
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		documents, trees := make([][]byte, 100), make([]*tree, 100)
		for i := range documents {
			documents[i] = []byte(g.object(1+g.IntN(5), 5))
			trees[i] = parseTree(documents[i])
		}

		for range 200 {
			where := g.filter(2)
			f, naive := mustParse(t, where), parseTree([]byte(where))
			for i, data := range documents {
				if want := naiveMatch(naive, trees[i]); f.MatchData(data) != want {
					t.Fatalf("%s on %s: want %t", where, data, want)
				}
			}
		}
		for range 50 {
			terms := []string{[]string{"", "-"}[g.IntN(2)] + g.path(), g.pick("ab -ab")}
			order := mustOrder(t, terms...)
			for i, a := range documents {
				j := g.IntN(len(documents))
				got := bytes.Compare(order.AppendKey(nil, a, 0, "/s"), order.AppendKey(nil, documents[j], 0, "/s"))
				if want := naiveCompare(terms, trees[i], trees[j]); got != want {
					t.Fatalf("by %q, %s compares to %s as %d, want %d", terms, a, documents[j], got, want)
				}
			}
		}
	}
}

func TestDataDeeperThanAnyFilterIsToldApartFromIt(t *testing.T) {
	nested := func(depth int) string {
		return `{"a":` + strings.Repeat(`{"a":`, depth-1) + "1" + strings.Repeat("}", depth)
	}
	f := mustParse(t, nested(maxDepth))
	for _, depth := range []int{maxDepth - 1, maxDepth, maxDepth + 1, maxDepth + 2, 1000} {
		if got := f.MatchData([]byte(nested(depth))); got != (depth == maxDepth) {
			t.Errorf("at depth %d, got %t", depth, got)
		}
	}
}

func FuzzFilter(f *testing.F) {
	for _, c := range matchCases {
		f.Add([]byte(c.where), []byte(strings.Fields(c.pass + " " + c.fail)[0]))
	}
	f.Fuzz(func(t *testing.T, where, data []byte) {
		filter, err := ParseFilter(where)
		if err != nil && fault.Internal(err) {
			t.Fatalf("%v is no error for a client", err)
		}
		compact := jsontext.Value(data).Clone()
		if err != nil || !utf8.Valid(data) || compact.Compact(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
			return
		}
		if want := naiveMatch(parseTree(where), parseTree(compact)); filter.MatchData(compact) != want {
			t.Fatalf("%s on %s: want %t", where, compact, want)
		}
		for _, p := range filter.Paths() {
			if order, err := ParseOrder([]string{string(p)}); err == nil {
				order.AppendKey(nil, compact, 0, "/s")
			}
		}
	})
}
