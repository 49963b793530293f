package server

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

// cutData finds a message's data as release 1's SDK does.
func cutData(f testkit.Frame) string {
	_, rest, _ := strings.Cut(f.Raw, `,"data":`)
	return strings.TrimSuffix(rest, "}")
}

func TestHeadersArriveUnchangedAndLeaveTheDataEasyToCutOut(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Define("work", "/a", nil)
	s := n.Dial()
	s.Subscribe("/a", nil)
	want := map[string]string{"Trace Parent": "00-é\n\x00", "a,": ",", "data": `,"data":`, "reply_to": "/x", "retained": "", "__proto__": "<b>"}
	n.Batch(obj{"subject": "/a", "headers": want, "data": obj{"data": 1}})
	live := s.Next()
	n.restart()

	for _, f := range slices.Concat([]testkit.Frame{live, n.Worker("work", nil).Next()}, n.Snapshots("/a"), n.History("/a"), messagesIn(n.visit("/a", obj{"last": 1}))) {
		if !maps.Equal(f.Headers, want) || f.Op == "message" && cutData(f) != `{"data":1}` {
			t.Errorf("got %q in %s", f.Headers, f.Raw)
		}
	}
}

func TestHeadersKeepTheirOrderAndDoNotCountForAKey(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	publish := func(headers string) testkit.Frame {
		return n.OK(http.MethodPost, "/v1/publish/a?idempotency_key=k&headers="+url.QueryEscape(headers), "1")
	}
	publish(` { "z": "1", "unset": null, "a": "\u0032" } `)
	if !publish(`{"z":"other"}`).Duplicate || !publish(`{}`).Duplicate {
		t.Error("a retry with other headers is no duplicate")
	}
	n.Batch(obj{"subject": "/a", "data": 2, "headers": obj{}})
	if got := messagesIn(n.visit("/a", obj{"last": 9})); len(got) != 2 || !strings.Contains(got[0].Raw, `"headers":{"z":"1","a":"2"},`) || strings.Contains(got[1].Raw, "headers") {
		t.Errorf("got %s", got)
	}
}

func TestBadHeadersAreRefusedByName(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	var many []string
	for i := range 65 {
		many = append(many, fmt.Sprintf(`"%d":""`, i))
	}
	for _, c := range []struct {
		headers string
		status  int
		says    string
	}{
		{`["a"]`, 400, "an object of strings"},
		{`a=b`, 400, "an object of strings"},
		{`{"a":"b"`, 400, "invalid JSON"},
		{`{"a":"b"} {}`, 400, "more follows"},
		{`{"n":1}`, 400, `"n" is not a string`},
		{`{"":"a"}`, 400, "1 to 255"},
		{`{"a":"1","\u0061":"2"}`, 400, `"a" appears twice`},
		{`{"a":"\ud83d"}`, 400, "surrogate"},
		{"{\"a\":\"\xff\"}", 400, "not UTF-8"},
		{"{" + strings.Join(many, ",") + "}", 413, "more than 64 headers"},
		{`{"a":"` + strings.Repeat("x", 8185) + `"}`, 413, "8192 bytes"},
	} {
		code := map[int]string{400: "bad_request", 413: "too_large"}[c.status]
		wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a?headers="+url.QueryEscape(c.headers), "1"), c.status, code, c.says)
	}
	n.wantNothingStored()
	n.Batch(obj{"subject": "/a", "data": 1, "headers": obj{"a": strings.Repeat("x", 8184)}})
}
