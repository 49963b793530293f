package server

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

// pagesBack follows a history query to its oldest page, and writes the seqs as "3 4|1 2".
func (n *node) pagesBack(pattern, query string) string {
	n.t.Helper()
	var pages []string
	for options := testkit.Must(url.ParseQuery(query)); ; {
		page := n.Get("/v1/history/" + pattern + "?" + options.Encode())
		var seqs []string
		for _, m := range page.Messages {
			seqs = append(seqs, fmt.Sprint(m.Seq))
		}
		pages = append(pages, strings.Join(seqs, " "))
		if page.More != (page.NextBefore > 0) {
			n.t.Fatalf("more and next_before disagree: %.300s", page.Raw)
		}
		if !page.More {
			return strings.Join(pages, "|")
		}
		options.Set("before", fmt.Sprint(page.NextBefore))
	}
}

func TestHistoryScrollsBack(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/short", MaxMessages: 1}))
	// later returns a time that is after all messages so far, and not after any to come.
	later := func() string {
		time.Sleep(2 * time.Millisecond)
		return fmt.Sprint(time.Now().UnixMilli())
	}
	n.Batch(row("/a", 10), row("/b", 1), row("/short", 11))
	after3 := later()
	n.Batch(row("/a", 2), deletion("/a"), row("/short", 12))
	after6 := later()
	expiry := n.expiring(row("/a", 13), row("/a", 14))
	n.Batch(row("/a", 15), row("/b", 3))
	time.Sleep(time.Until(expiry))

	for _, test := range [][3]string{
		{"a", "before=99&limit=2", "5 9|1 4"},
		{"a", "before=9&limit=1", "5|4|1"},
		{"a", "before=9", "1 4 5"},
		{"a", "before=1", ""},
		{"none", "before=9", ""},
		{"short", "before=6", ""},
		{"*", "before=10&limit=4", "4 5 6 9|1 2"},
		{"*", "before=10&limit=2&after=4", "6 9|5"},
		{"*", "before=3&after=7", ""},
		{"*", "before=99&limit=2&" + largeQuery, "6 9|1 5"},
		{"*", "before=99&limit=3&since=" + after3, "6 9 10|4 5"},
		{"*", "limit=2&until=" + after6, "5 6|2 4|1"},
		{"*", "limit=2&until=" + after6 + "&since=" + after3, "5 6|4"},
		{"*", "before=2&until=" + after6, "1"},
		{"*", "before=9&until=" + after3, "1 2"},
		{"*", "limit=2&until=0", ""},
		{"*", "limit=2&until=1h", ""},
	} {
		if got := n.pagesBack(test[0], test[1]); got != test[2] {
			t.Errorf("%s?%s: got %q, want %q", test[0], test[1], got, test[2])
		}
	}
	if got := n.countedPages("*?last=4&limit=3&until=" + after6); got != "2 4 5 of 4|6 of 1" {
		t.Errorf("forwards to a time: got %q", got)
	}

	page := n.Get("/v1/history/a?before=6&limit=1&count=true")
	if page.Total != 3 {
		t.Errorf("the total is %d, want 3", page.Total)
	}
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": page.Cursor}), "subscribed", `recovered /a {"n":15}`, "synced full")
	wantRefusal(t, n.Do(http.MethodGet, "/v1/history/a?until=1798196529", nil), 400, "bad_request", "seconds")
}

func TestPageBackwardsKeepsItsNewestAndGoesOnFromItsBound(t *testing.T) {
	n := startNode(t, withSizes(config.MiB, 4*config.MiB))
	n.Batch(row("/a", 10))
	n.publishCount(1, 7, 1_000_000, always("/a"))
	if got := n.pagesBack("a", "before=99&limit=50"); got != "4 5 6 7 8|1 2 3" {
		t.Errorf("got %q", got)
	}

	// With so many fields, the search stops after a few of these messages.
	var fields []string
	for i := range 31 {
		fields = append(fields, fmt.Sprintf(`"f%d":null`, i))
	}
	n.publishCount(8, 60, 1_000_000, always("/a"))
	if got := n.pagesBack("a", "before=99&"+whereQuery(`{"n":10,`+strings.Join(fields, ",")+"}")); got != "|1" {
		t.Errorf("got %q, want an empty page and then the match", got)
	}
}
