package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

var large = obj{"n": obj{"$gte": 10}}

func whereQuery(filter string) string {
	return "where=" + url.QueryEscape(filter)
}

var largeQuery = whereQuery(`{"n":{"$gte":10}}`)

func row(subject string, n int) obj {
	return obj{"subject": subject, "data": obj{"n": n}}
}

func TestWherePassesMatchesAndDeletions(t *testing.T) {
	fromMemoryAndDisk(t, func(t *testing.T, tail func(*config.Config)) {
		n := startNode(t, tail)
		start := n.head()
		n.Batch(row("/a", 10), row("/b", 11), row("/c", 1), row("/a", 2), row("/d", 12),
			obj{"subject": "/c", "deleted": true}, obj{"subject": "/bytes", "data_base64": []byte(`{"n":13}`)}, row("/e", 3))
		a, b, c, d := `/a {"n":10}`, `/b {"n":11}`, "/c deleted", `/d {"n":12}`

		for _, test := range []struct {
			options obj
			query   string
			want    []string
		}{
			{obj{}, "", []string{"snapshot " + b, "snapshot " + d}},
			{obj{"conflate_ms": 1}, "conflate_ms=1", []string{"snapshot " + b, "snapshot " + d}},
			{obj{"cursor": start}, "cursor=" + start, []string{"recovered " + a, "recovered " + b, "recovered " + d, "recovered " + c}},
			{obj{"last": 2}, "last=2", []string{"historical " + d, "historical " + c, "snapshot " + b}},
			{obj{"last": 9}, "last=9", []string{"historical " + a, "historical " + b, "historical " + d, "historical " + c}},
		} {
			want := append(append([]string{"subscribed"}, test.want...), "synced full")
			test.options["where"] = large
			testkit.WantOutline(t, n.visit("/*", test.options), want...)
			testkit.WantOutline(t, openEvents(n.API, "/v1/sse/*?"+largeQuery+"&"+test.query).until("synced"), want...)
		}
	})
}

func TestSubscribersOfOneFeedEachGetTheirOwnFilter(t *testing.T) {
	n := startNode(t)
	const messages = 300
	divisors := []int{1, 2, 3, 3, 299}
	start := n.head()
	subscribe := func(divisor int) *testkit.Socket {
		s, frame := n.Dial(), obj{"op": "subscribe", "id": 1, "subject": "/*", "cursor": start}
		if divisor > 1 {
			frame["where"], frame["delta"] = obj{fmt.Sprint("mod", divisor): 0}, true
		}
		s.Send(frame)
		return s
	}
	wantMultiples := func(s *testkit.Socket, divisor int) {
		for seq := divisor; seq <= messages; seq += divisor {
			frames := s.Until("message")
			if f := frames[len(frames)-1]; f.Seq != uint64(seq) || f.Data == nil {
				t.Fatalf("got %s, want the whole of message %d", f, seq)
			}
		}
	}

	var live []*testkit.Socket
	for _, divisor := range divisors {
		live = append(live, subscribe(divisor))
		live[len(live)-1].Until("synced")
	}
	var batch []obj
	for i := 1; i <= messages; i++ {
		batch = append(batch, obj{"subject": "/a", "data": obj{"mod2": i % 2, "mod3": i % 3, "mod299": i % 299, "pad": strings.Repeat("x", 500)}})
	}
	n.Batch(batch...)
	for i, divisor := range divisors {
		wantMultiples(live[i], divisor)
		wantMultiples(subscribe(divisor), divisor)
	}
}

func TestProgressPassesOverWhatIsFilteredOut(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Heartbeat = 100 * time.Millisecond })
	events := openEvents(n.API, "/v1/sse/a?"+largeQuery)
	events.until("synced")
	n.Batch(row("/a", 1), row("/a", 10), row("/a", 2))
	events.until("message")
	if events.until("progress"); events.lastID != n.head() {
		t.Errorf("the stream stands at %q, want %q", events.lastID, n.head())
	}

	// A cursor never goes back to a message that was left out.
	n.Batch(row("/a", 3), row("/a", 11))
	events.until("message")
	events.until("ping")
	if events.until("ping"); events.lastID != n.head() {
		t.Errorf("the stream stands at %q, want %q", events.lastID, n.head())
	}
}

func TestBadFiltersAreRefusedOnEveryRoute(t *testing.T) {
	n := startNode(t)
	for _, route := range []string{"history", "sse"} {
		wantRefusal(t, n.Do(http.MethodGet, "/v1/"+route+"/a?"+whereQuery(`{"a":{"$regex":"x"}}`), nil), 400, "bad_request", `"$regex"`)
		wantRefusal(t, n.Do(http.MethodGet, "/v1/"+route+"/a?where=open", nil), 400, "bad_request", "not JSON")
	}
	s := n.Dial()
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/a", "where": obj{"$where": "1"}})
	wantFailure(t, s.Next(), "bad_request", `"$where"`)
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/a", "where": large, "conflate_ms": 1, "have": obj{"since": 1}})
	wantFailure(t, s.Next(), "bad_request", `"have"`)
	testkit.WantOutline(t, s.Subscribe("/a", obj{"where": obj{}}), "subscribed", "synced full")
}

func TestFiltersCountAsTheMemoryOfSubscriptions(t *testing.T) {
	n := startNode(t, withLimits(func(l *config.Limits) { l.SubscriptionBytes = 64 * config.KiB }))
	s := n.Dial()
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/a", "where": obj{"a": strings.Repeat("x", 100_000)}})
	wantFailure(t, s.Next(), "overloaded", "limits.subscription_bytes")
}

// countedPages follows a history query to its end, and writes each page's seqs and total as "1 2 of 3|3 of 1".
func (n *node) countedPages(query string) string {
	n.t.Helper()
	var pages []string
	for next := ""; ; {
		page, text := n.Get("/v1/history/"+query+"&count=true"+next), ""
		for _, m := range page.Messages {
			text += fmt.Sprint(m.Seq, " ")
		}
		text += fmt.Sprint("of ", page.Total)
		for _, flag := range []string{"total_capped", "last_capped"} {
			if strings.Contains(page.Raw, `"`+flag+`":true`) {
				text += " " + flag
			}
		}
		pages, next = append(pages, text), "&cursor="+page.Cursor
		if !page.More || len(pages) == 10 {
			return strings.Join(pages, "|")
		}
	}
}

func TestHistoryIsFilteredAndCounted(t *testing.T) {
	n := startNode(t)
	n.Batch(row("/a", 10), row("/b", 1), row("/b", 11), row("/a", 2), obj{"subject": "/a", "deleted": true},
		row("/b", 12), obj{"subject": "/b", "data_base64": []byte(`{"n":13}`)}, row("/a", 3))
	for query, want := range map[string]string{
		"*?limit=3":                         "1 2 3 of 8|4 5 6 of 5|7 8 of 2",
		"a?limit=1&last=3":                  "4 of 3|5 of 2|8 of 1",
		"a?last=2&before=8":                 "4 5 of 2",
		"*?after=2&before=7&last=9&limit=3": "3 4 5 of 4|6 of 1",
		"*?after=6&last=5":                  "7 8 of 2",
		"*?after=99":                        "of 0",
		"*?after=5&before=2&last=1":         "of 0",
		"*?last=2&before=6&" + largeQuery:   "3 5 of 2",
		"none?":                             "of 0",
		"*?" + largeQuery:                   "1 3 5 6 of 4",
		"*?limit=2&" + largeQuery:           "1 3 of 4|5 6 of 2",
		"b?limit=1&" + largeQuery:           "3 of 2|6 of 1",
		"*?last=3&" + largeQuery:            "3 5 6 of 3",
		"*?last=99&limit=3&" + largeQuery:   "1 3 5 of 4|6 of 1",
		"b?last=1&" + whereQuery(`{"n":0}`): "of 0",
		"b?" + whereQuery(`{"n":null}`):     "7 of 1",
	} {
		if got := n.countedPages(query); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	if page := n.Get("/v1/history/*"); strings.Contains(page.Raw, "total") {
		t.Errorf("a total that nobody asked for: %s", page.Raw)
	}
}

func TestSearchOfHistoryStopsAtItsBoundAndSaysSo(t *testing.T) {
	n := startNode(t, withSizes(config.MiB, 4*config.MiB))
	n.Batch(row("/a", 10), row("/a", 10))
	n.publishCount(1, 60, 1_000_000, always("/a"))
	n.Batch(row("/a", 11))

	// With so many fields, the bound is an eighth of the usual.
	wide := obj{"n": obj{"$gte": 10}}
	for i := range 31 {
		wide[fmt.Sprint("f", i)] = nil
	}
	wideQuery := whereQuery(string(testkit.Must(json.Marshal(wide))))
	for query, want := range map[string]string{
		"a?" + wideQuery:         "1 2 of 3|63 of 1",
		"a?limit=1&" + wideQuery: "1 of 2 total_capped|2 of 2|63 of 1",
		"a?last=2&" + wideQuery:  "63 of 1 last_capped",
		"a?last=2&" + largeQuery: "2 63 of 2",
	} {
		if got := n.countedPages(query); got != want {
			t.Errorf("%.20s: got %q, want %q", query, got, want)
		}
	}
	testkit.WantOutline(t, n.visit("/a", obj{"where": wide, "last": 2}), "subscribed", `historical /a {"n":11}`, "synced full")
}

func TestLastFindsMatchesThroughDenseAndSparseHistory(t *testing.T) {
	n := startNode(t)
	var batch []obj
	var matches []uint64
	for seq := 1; seq <= 900; seq++ {
		switch dense := seq/300 != 1; {
		case seq%70 == 0:
			batch, matches = append(batch, row("/a", 10)), append(matches, uint64(seq))
		case dense:
			batch = append(batch, row("/a", 0))
		default:
			batch = append(batch, row("/b", 10))
		}
	}
	n.Batch(batch...)
	for last := 1; last <= len(matches)+1; last++ {
		var got []uint64
		for _, m := range n.Get(fmt.Sprintf("/v1/history/a?last=%d&%s", last, largeQuery)).Messages {
			got = append(got, m.Seq)
		}
		if want := matches[max(len(matches)-last, 0):]; !slices.Equal(got, want) {
			t.Errorf("last=%d: got %v, want %v", last, got, want)
		}
	}
}
