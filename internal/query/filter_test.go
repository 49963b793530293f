package query

import (
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/tidegate/tidegate/internal/fault"
)

func mustParse(t testing.TB, where string) *Filter {
	t.Helper()
	f, err := ParseFilter([]byte(where))
	if err != nil {
		t.Fatalf("%s: %v", where, err)
	}
	return f
}

// extracted is a Row whose fields are all there.
type extracted []Field

func (e extracted) Field(i int) *Field { return &e[i] }

func extract(f *Filter, data []byte) (row extracted) {
	for _, p := range f.Paths() {
		row = append(row, Extract(p, data))
	}
	return row
}

// matchCases have documents that pass and documents that fail, with spaces between them.
var matchCases = []struct{ where, pass, fail string }{
	{`{}`, `{} 1 null`, ``},
	{`{ "a" : 1 }`, `{"a":1} {"a":1.0} {"a":1e0} {"a":10E-1} {"a":[2,1]}`, `{} {"a":"1"} {"a":true} {"a":[[1]]} {"b":{"a":1}} [{"a":1}] 1`},
	{`{"a":0}`, `{"a":-0} {"a":-0.0} {"a":0e5}`, `{"a":false} {"a":null} {}`},
	{`{"a":0.1}`, `{"a":0.10000000000000001}`, `{"a":0.1000000000000001}`},
	{`{"a":9007199254740993}`, `{"a":9007199254740993}`, `{"a":9007199254740992} {"a":9007199254740994} {"a":9007199254740993.0}`},
	{`{"a":{"$gt":9007199254740992.0}}`, `{"a":9007199254740993} {"a":1e999}`, `{"a":9007199254740992}`},
	{`{"a":{"$lt":-18446744073709551617}}`, `{"a":-18446744073709551618} {"a":-1e20}`, `{"a":-18446744073709551617} {"a":-18446744073709551616}`},
	{`{"a":null}`, `{} {"a":null} {"a":[1,null]} 7`, `{"a":0} {"a":[]} {"a":{}}`},
	{`{"a":{"$ne":null}}`, `{"a":0} {"a":[]}`, `{} {"a":null} {"a":[1,null]}`},
	{`{"a":{"$gte":null}}`, `{} {"a":null}`, `{"a":1}`},
	{`{"a":{"$gt":null}}`, ``, `{} {"a":null} {"a":1}`},
	{`{"a":{"$exists":true}}`, `{"a":null} {"a":[]}`, `{} {"b":"\"a\":"} {"ba":1}`},
	{`{"a.b":{"$exists":0}}`, `{} {"a":1} {"a":[]} {"a":[{}]}`, `{"a":[{},{"b":null}]}`},
	{`{"a":{"$gt":1,"$lte":3}}`, `{"a":3} {"a":[0,4]}`, `{"a":1} {"a":"2"} {"a":true} {}`},
	{`{"a":{"$lt":"b"}}`, `{"a":""} {"a":"B"} {"a":"a\u0000"}`, `{"a":"b"} {"a":"b\u0000"} {"a":1} {"a":null}`},
	{`{"a":{"$gt":"\uffff"}}`, `{"a":"😀"} {"a":"\ud83d\ude00"}`, `{"a":"é"}`},
	{`{"a":{"$gt":false}}`, `{"a":true}`, `{"a":false} {"a":1}`},
	{`{"a":{"$not":{"$gt":1}}}`, `{} {"a":1} {"a":"x"}`, `{"a":2} {"a":[0,2]}`},
	{`{"a":{"$in":[1,"x",null,[2],{"b":1}]}}`, `{} {"a":1.0} {"a":[0,"x"]} {"a":[2]} {"a":{"b":1}}`, `{"a":2} {"a":[]}`},
	{`{"a":{"$nin":[1,2]}}`, `{} {"a":[]} {"a":3}`, `{"a":[3,2]}`},
	{`{"a":{"$in":[]}}`, ``, `{} {"a":[]}`},
	{`{"a":[1,2]}`, `{"a":[1,2.0]} {"a":[0,[1,2]]}`, `{"a":[2,1]} {"a":[1,2,3]} {"a":1}`},
	{`{"a":[]}`, `{"a":[]} {"a":[[]]}`, `{} {"a":[1]}`},
	{`{"a":{"x":1,"y":2}}`, `{"a":{"x":1e0,"\u0079":2}} {"a":{"x":0,"y":2,"x":1}}`, `{"a":{"y":2,"x":1}} {"a":{"x":1,"y":2,"z":3}}`},
	{`{"a":{"$gt":{"b":1}}}`, `{"a":{"c":0}} {"a":{"a":"x"}} {"a":{"b":1,"c":1}}`, `{"a":{}} {"a":{"c":null}}`},
	{`{"a":{"$eq":{"$gt":1}}}`, `{"a":{"$gt":1}}`, `{"a":2}`},
	{`{"a.b":1}`, `{"a":{"b":1}} {"a":[{"b":2},{"b":[1]}]}`, `{"a.b":1} {"a":[[{"b":1}]]} {"a":1}`},
	{`{"a.b":null}`, `{} {"a":1} {"a":[{"b":1},{}]}`, `{"a":[]} {"a":[1]} {"a":[{"b":1}]}`},
	{`{"a.1":5}`, `{"a":[0,5]} {"a":{"1":5}} {"a":[{"1":5}]}`, `{"a":[5]} {"a":[0,[5]]}`},
	{`{"a.01":5}`, `{"a":{"01":5}}`, `{"a":[0,5]}`},
	{`{"a.0.b":5}`, `{"a":[{"b":5}]}`, `{"a":[{},{"b":5}]}`},
	{`{"a.0.1":5}`, `{"a":[[0,5]]}`, `{"a":[[5]]}`},
	{`{"a.0.b":null}`, `{"a":[[{}]]} {"a":[{}]}`, `{"a":[[]]} {"a":[[1]]} {"a":[1]}`},
	{`{"a":3}`, `{"padding":"xxxxxxxx","a":3,"b":{}} {"a":3,"padding":"xxxxxxxx","b":[{"a":1}]}`, `{"padding":"xxxxxxxx","b":{"c":1,"a":3}} {"padding":"xxxxxxxx,\"a":3}`},
	{`{":1,":2}`, `{":1,":2}`, `{"padding":"xxxxxxxx","{":1,":2":2}`},
	{`{"a":2}`, `{"a":1,"a":2} {"a":1,"\u0061":2} {"a":2,"b":{"a":1}} {"b":"\\","a":2}`, `{"a":2,"a":1} {"a":2,"b":"}","\u0061":1}`},
	{`{"a":1,"a":2}`, `{"a":2}`, `{"a":1}`},
	{`{"a/\"b":"\n"}`, `{"a\/\"b":"\u000a"} {"a/\"b":"\n"}`, `{"a/\"b":"n"}`},
	{`{"$or":[{"a":1},{"$and":[{"b":1},{"c":1}]}],"d":1}`, `{"a":1,"d":1} {"b":1,"c":1,"d":1}`, `{"a":1} {"b":1,"d":1}`},
	{`{"$or":[{}]}`, `{}`, ``},
	{`{"a":{"$contains":"aCme"}}`, `{"a":"ACME"} {"a":"acacme!"} {"a":[1,"\u0041cme"]}`, `{"a":"acm"} {"a":{"b":"acme"}} {}`},
	{`{"a":{"$contains":"ΟΔΌΣk"}}`, `{"a":"οδόςK"} {"a":"οδόσ\u212a"}`, `{"a":"οδοςk"}`},
	{`{"a":{"$contains":".*"}}`, `{"a":"a.*"}`, `{"a":"abc"}`},
	{`{"a":{"$contains":"aab"}}`, `{"a":"aaab"}`, `{"a":"abab"}`},
	{`{"a":{"$contains":"\u0001"}}`, `{"a":"\u0001"}`, `{"a":"\u0000\u0002"}`},
	{`{"a":{"$contains":""}}`, `{"a":""} {"a":"x"}`, `{} {"a":1}`},
}

func TestFiltersMeanWhatTheyDoInMongoDB(t *testing.T) {
	for _, c := range matchCases {
		f := mustParse(t, c.where)
		for want, documents := range map[bool]string{true: c.pass, false: c.fail} {
			for text := range strings.FieldsSeq(documents) {
				data := []byte(text)
				direct, row := f.MatchData(data), extract(f, data)
				clear(data) // fields do not share it
				if direct != want || f.Match(row) != want {
					t.Errorf("%s on %s: MatchData is %t and Match is %t, want %t", c.where, text, direct, f.Match(row), want)
				}
			}
		}
	}
}

func TestNoDataHasNoFields(t *testing.T) {
	f := mustParse(t, `{"a":{"$exists":false},"b":null}`)
	if !f.MatchData(nil) || !f.Match(extracted{{}, {}}) {
		t.Error("nil data and the zero Field must be missing")
	}
}

// repeat joins n copies of a format, each given its number.
func repeat(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(parts, ",")
}

func TestMisuseIsExplained(t *testing.T) {
	for where, want := range map[string]string{
		``:                          "is not JSON",
		`{"a":1} {}`:                "is not JSON",
		"{\"a\":\"\xff\"}":          "is not UTF-8",
		`[]`:                        "has [] where a filter belongs",
		`{"a":{"$regex":"x"}}`:      `unknown operator "$regex"`,
		`{"$nor":[{"a":1}]}`:        `unknown operator "$nor"`,
		`{"a":{"$not":{"$foo":1}}}`: `unknown operator "$foo"`,
		`{"$gt":1}`:                 "$gt without a field",
		`{"a":{"$or":[1]}}`:         `$or inside the field "a"`,
		`{"a":{"b":1,"$gt":1}}`:     `"b" among the operators of "a"`,
		`{"$or":[]}`:                "one or more filters",
		`{"$and":{"a":1}}`:          "one or more filters",
		`{"$and":[1]}`:              "has 1 where a filter belongs",
		`{"a":{"$in":1}}`:           "give a list",
		`{"a":{"$in":[{"$gt":1}]}}`: "give plain values",
		`{"a":{"$not":1}}`:          "give operators",
		`{"a":{"$not":{}}}`:         "give operators",
		`{"a":{"$exists":"no"}}`:    "give true or false",
		`{"a":{"$contains":1}}`:     "give a string",
		`{"a..b":1}`:                "empty name",
	} {
		_, err := ParseFilter([]byte(where))
		if err == nil || fault.Public(err).Code != fault.BadRequest || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want bad_request with %q", where, err, want)
		}
	}
}

func TestLimitsAreExact(t *testing.T) {
	for name, c := range map[string]struct {
		most  int
		where func(n int) string
	}{
		"bytes":        {maxFilterBytes, func(n int) string { return `{"a":"` + strings.Repeat("x", n-8) + `"}` }},
		"depth":        {maxDepth, func(n int) string { return strings.Repeat(`{"a":`, n) + "1" + strings.Repeat("}", n) }},
		"conditions":   {maxConditions, func(n int) string { return `{"$or":[` + repeat(n, `{"a":%d}`) + `]}` }},
		"empty ones":   {maxConditions, func(n int) string { return `{"$and":[{}` + strings.Repeat(",{}", n-1) + `]}` }},
		"values":       {maxValues, func(n int) string { return `{"a":{"$nin":[-1],"$in":[` + repeat(n-1, "%d") + `]}}` }},
		"searches":     {maxSearches, func(n int) string { return `{"$or":[` + repeat(n, `{"a":{"$contains":"%d"}}`) + `]}` }},
		"search bytes": {maxSearchBytes, func(n int) string { return `{"a":{"$contains":"` + strings.Repeat("x", n) + `"}}` }},
		"paths":        {maxPaths, func(n int) string { return "{" + repeat(n, `"a%d":null`) + "}" }},
		"path bytes":   {maxPathBytes, func(n int) string { return `{"` + strings.Repeat("a", n) + `":1}` }},
		"steps":        {maxSteps, func(n int) string { return `{"a` + strings.Repeat(".a", n-1) + `":1}` }},
		"indexes":      {maxIndexes, func(n int) string { return `{"a` + strings.Repeat(".0", n) + `":1}` }},
	} {
		mustParse(t, c.where(c.most)).MatchData([]byte(`{"a":1}`))
		if _, err := ParseFilter([]byte(c.where(c.most + 1))); err == nil || fault.Public(err).Code != fault.TooLarge {
			t.Errorf("%s: past the limit, got %v, want too_large", name, err)
		}
	}
}

func TestOnlyEqualFiltersShareAKey(t *testing.T) {
	if mustParse(t, `{"a": 1.0}`).Key() != mustParse(t, `{"\u0061":1}`).Key() {
		t.Error("spelling changes the key")
	}
	seen := map[string]string{}
	for _, c := range matchCases {
		key := mustParse(t, c.where).Key()
		if other, found := seen[key]; found && c.where != `{"a":1,"a":2}` {
			t.Errorf("%s and %s share a key", other, c.where)
		}
		seen[key] = c.where
	}
}

func TestMatchingIsLight(t *testing.T) {
	f := mustParse(t, `{"a":{"$in":["x",1]},"b":{"$gt":1},"c":{"$contains":"é"}}`)
	var row Row = extract(f, []byte(`{"a":[0,1],"b":2,"c":"a long name with É"}`))
	if n := testing.AllocsPerRun(10, func() { f.Match(row) }); n != 0 || !f.Match(row) {
		t.Errorf("Match is %t with %v allocations, want true with none", f.Match(row), n)
	}
	if size := unsafe.Sizeof(Field{}); size > 40 {
		t.Errorf("a Field takes %d bytes, want at most 40", size)
	}
}
