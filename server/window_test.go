package server

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

// publishTotals publishes an order for each total, on subjects that are numbered from 0.
func publishTotals(n *node, totals ...int) {
	var batch []obj
	for i, total := range totals {
		batch = append(batch, obj{"subject": fmt.Sprint("/orders/", i), "data": obj{"total": total, "note": "long enough for a patch"}})
	}
	n.Batch(batch...)
}

func wantResult(t *testing.T, s *testkit.Socket, subjects, window string) []testkit.Frame {
	t.Helper()
	frames := s.Until("window")
	var got []string
	for _, f := range frames {
		if f.Op == "message" {
			got = append(got, f.Subject)
		}
	}
	if last := frames[len(frames)-1].Raw; strings.Join(got, " ") != subjects || !strings.HasSuffix(last, window+"}") {
		t.Fatalf("got %v and %s, want %s and %s", got, last, subjects, window)
	}
	return frames
}

func TestWindowFollowsChangesDeletionsAndExpiry(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	publishTotals(n, 10, 200, 300, 300, 150)
	s := n.Dial()
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/orders/*", "where": obj{"total": obj{"$gte": 100}}, "order_by": []string{"-total"}, "limit": 3, "delta": true})
	first := wantResult(t, s, "/orders/2 /orders/3 /orders/1", `"total":4,"rows":[3]`)

	n.Publish("/orders/1", obj{"total": 900, "note": "long enough for a patch"})
	moved := wantResult(t, s, "/orders/1", `"total":4,"rows":[1,[0,2]]`)[0]
	if got := testkit.ApplyPatch(first[3].Data, moved.Patch); string(got) != `{"note":"long enough for a patch","total":900}` {
		t.Errorf("%s gives %s", moved, got)
	}

	n.Batch(obj{"subject": "/orders/2", "deleted": true}, obj{"subject": "/orders/3", "data": obj{"total": 1}})
	last := wantResult(t, s, "/orders/4", `"total":2,"rows":[[0,1],1]`)[0]

	s.Send(obj{"op": "unsubscribe", "id": 1})
	s.Send(obj{"op": "subscribe", "id": 2, "subject": "/orders/*", "order_by": "-total", "offset": 1, "limit": 2, "have_rows": fmt.Sprintf("%016x", last.Fingerprint())})
	wantResult(t, s, "/orders/0", `"total":4,"rows":[[0,1],1]`)

	n.Batch(obj{"subject": "/orders/0", "data": obj{"total": 20}, "expires_at": time.Now().UnixMilli() + 1000})
	for total := 4; total != 3; {
		frames := s.Until("window")
		total = frames[len(frames)-1].Total
	}
}

func TestSnapshotQueryPagesOnFromTheLastRow(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	publishTotals(n, 10, 200, 300, 300, 150, 120, 110)
	path := "/v1/snapshot/orders/*?limit=2&offset=1&order_by=-total&where=" + url.QueryEscape(`{"total": {"$gte": 100}}`)
	var got []string
	for page := n.Get(path); ; page = n.Get(path + "&page=" + page.NextPage) {
		for _, m := range page.Messages {
			got = append(got, m.Subject)
		}
		got = append(got, fmt.Sprint("of ", page.Total))
		if page.NextPage == "" {
			break
		}
		for _, order := range []string{"", "total"} {
			wantRefusal(t, n.Do(http.MethodGet, "/v1/snapshot/orders/*?order_by="+order+"&page="+page.NextPage, nil), 400, "bad_request", "another order")
		}
		n.Delete(page.Messages[0].Subject) // it must not shift the rows that follow
	}
	if want := "/orders/3 /orders/1 of 6 /orders/4 /orders/5 of 5 /orders/6 of 4"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
	if plain := n.Get("/v1/snapshot/orders/*"); strings.Contains(plain.Raw, `null,"total"`) {
		t.Errorf("a request without a query has a total: %s", plain)
	}
}

func TestWindowEndsWithTheGrantThatCoveredIt(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	publishTotals(n, 1, 2)
	s := n.As(token(t, "ann", grant.Grant{Subscribe: subject.Set{"/orders/*"}}, time.Hour)).Dial()
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/**", "limit": 0})
	wantFailure(t, s.Expect("error"), "forbidden", "/**")
	s.Send(obj{"op": "subscribe", "id": 1, "subject": "/orders/*", "limit": 0})
	wantResult(t, s, "", `"total":2,"rows":[]`)

	s.Send(obj{"op": "refresh", "token": token(t, "ann", grant.Grant{Subscribe: subject.Set{"/orders/0"}}, time.Hour)})
	s.Expect("refreshed")
	wantFailure(t, s.Expect("error"), "forbidden", "/orders/*")
	if open := testkit.Must(n.server.Backend()).Gateway.Counters.Subscriptions.Load(); open != 0 {
		t.Errorf("%d subscriptions are still open", open)
	}
}

func TestWindowThatDoesNotFitEndsItsStream(t *testing.T) {
	t.Parallel()
	n := startNode(t, withLimits(func(l *config.Limits) { l.QueryBytes = 64 * config.KiB }))
	publishTotals(n, make([]int, 2000)...)
	events := openEvents(n.API, "/v1/sse/orders/*?order_by=total&limit=1")
	last := events.next()
	for last.Op != "error" {
		last = events.next()
	}
	wantFailure(t, last, "overloaded", "limits.query_bytes")
	n.awaitShortage("limits.query_bytes")
	if line, err := events.lines.ReadString('\n'); err == nil {
		t.Errorf("the stream goes on with %q", line)
	}
}

func TestMisusedOptionsOfViewsAreNamed(t *testing.T) {
	t.Parallel()
	s := startNode(t).Dial()
	for options, says := range map[string]string{
		`"limit":100001`:                                    "from 0 to 100000",
		`"offset":-1`:                                       `"offset"`,
		`"order_by":[1]`:                                    "give a string",
		`"order_by":{"total":-1}`:                           `such as ["-total"`,
		`"order_by":["$size"]`:                              "$size",
		`"order_by":["total desc"]`:                         "-total for descending",
		`"limit":5,"last":5`:                                "no replay",
		`"limit":5,"have_rows":"abc"`:                       "16 hexadecimal digits",
		`"delta":true,"snapshot":"none"`:                    "build on the snapshots",
		`"have":{"since":1}`:                                "conflate_ms",
		`"conflate_ms":1,"have":{"buckets":2,"resend":[2]}`: "bucket 2",
	} {
		s.Send(`{"op":"subscribe","id":1,"subject":"/a",` + options + `}`)
		wantFailure(t, s.Expect("error"), "bad_request", says)
	}
}
