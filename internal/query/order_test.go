package query

import (
	"bytes"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/subject"
)

func mustOrder(t testing.TB, terms ...string) Order {
	t.Helper()
	o, err := ParseOrder(terms)
	if err != nil {
		t.Fatalf("%q: %v", terms, err)
	}
	return o
}

func TestOrdersSortAsMongoDBDoes(t *testing.T) {
	long := strings.Repeat("x", maxTermBytes-1)
	for _, c := range []struct{ terms, sorted string }{
		{"a", `{"a":[]} < {} = {"a":null} = 5 = {"a":[1,null]} < {"a":-1e999} < {"a":-1} = {"a":["x",-1.0]} < {"a":0} = {"a":-0} < {"a":2} < {"a":10} <
			{"a":9007199254740992} < {"a":9007199254740993} < {"a":""} < {"a":"\u0000"} < {"a":"B"} < {"a":"a"} < {"a":"aa"} < {"a":"é"} <
			{"a":{}} < {"a":{"z":1}} < {"a":{"a":""}} < {"a":[[]]} < {"a":[[1]]} < {"a":[[1,1]]} < {"a":false} < {"a":true}`},
		{"-a", `{"a":true} < {"a":"aa"} < {"a":"a"} < {"a":[1,9]} = {"a":9} < {"a":5} < {} < {"a":[]}`},
		{"a.b", `{"a":[{"b":[]}]} < {"a":[]} = {"a":[1,{"b":1}]} = {"a":[{},{"b":1}]} = {} < {"a":[{"b":3},{"b":[1,4]}]} < {"a":{"b":2}}`},
		{"a.1", `{"a":[0,[]]} < {"a":[5]} = {} < {"a":[9,1]} < {"a":{"1":2}} < {"a":[0,[0]]}`},
		{"a -b", `{"a":"x","b":2} < {"a":"x","b":1} < {"a":"x"} < {"a":"xx","b":3}`},
		{"a b", `{"a":"` + long + `az","b":1} < {"a":"` + long + `ay","b":2} < {"a":"` + long + `b","b":0}`},
	} {
		order, words := mustOrder(t, strings.Fields(c.terms)...), strings.Fields(c.sorted)
		for i := 1; i < len(words); i += 2 {
			left, right := order.AppendKey(nil, []byte(words[i-1]), 0, "/s"), order.AppendKey(nil, []byte(words[i+1]), 0, "/s")
			if got := "<=>"[bytes.Compare(left, right)+1]; got != words[i][0] {
				t.Errorf("by %s: %.50s %c %.50s, want %s", c.terms, words[i-1], got, words[i+1], words[i])
			}
		}
	}
}

func TestOrdersTakeTimesAndSubjects(t *testing.T) {
	type row struct {
		time int64
		name subject.Subject
	}
	for terms, sorted := range map[string][]row{
		"":                {{2, "/a"}, {1, "/a/b"}, {0, "/b"}},
		"-absent":         {{2, "/a"}, {1, "/a/b"}},
		"$time":           {{255, "/b"}, {256, "/a"}, {256, "/b"}},
		"-$time":          {{256, "/a"}, {256, "/b"}, {255, "/a"}},
		"-$subject $time": {{0, "/b"}, {0, "/a/b"}, {0, "/a"}, {1, "/a"}},
	} {
		var previous []byte
		for _, r := range sorted {
			key := mustOrder(t, strings.Fields(terms)...).AppendKey([]byte("prefix"), nil, r.time, r.name)
			if bytes.Compare(previous, key) >= 0 || !bytes.HasPrefix(key, []byte("prefix")) || !bytes.HasSuffix(key, []byte(r.name)) {
				t.Errorf("by %q: %v has the key %q, after %q", terms, r, key, previous)
			}
			previous = key
		}
	}
	if key := (Order{}).AppendKey(nil, []byte(`{"a":1}`), 1, "/a"); string(key) != "/a" {
		t.Errorf("the zero Order gives %q, want the subject", key)
	}
}

func TestOnlyEqualOrdersShareAKey(t *testing.T) {
	seen := map[string]bool{}
	for _, terms := range [][]string{nil, {"a"}, {"-a"}, {"a", "b"}, {"b", "a"}, {"ab"}, {"a,b"}, {`a""b`}} {
		key := mustOrder(t, terms...).Key()
		if seen[key] {
			t.Errorf("%q shares its key", terms)
		}
		seen[key] = true
	}
}

func TestBadOrdersAreExplained(t *testing.T) {
	for terms, want := range map[string]string{
		"":                        "empty name",
		"-":                       "empty name",
		"-$seq":                   `unknown term "$seq"`,
		"a,-a":                    `"a" twice`,
		repeat(maxTerms+1, "a%d"): "more than 8 terms",
	} {
		if _, err := ParseOrder(strings.Split(terms, ",")); err == nil || fault.Internal(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want a refusal with %q", terms, err, want)
		}
	}
}
