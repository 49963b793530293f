package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

// pagesOf follows a snapshot or history query to its end, and writes its numbers as "1 2|3".
func (n *node) pagesOf(path string) string {
	n.t.Helper()
	var pages []string
	for next := ""; len(pages) < 100; {
		answer := n.Get(path + next)
		var numbers []string
		for _, m := range answer.Messages {
			numbers = append(numbers, fmt.Sprint(number(n.t, m)))
		}
		pages = append(pages, strings.Join(numbers, " "))
		switch {
		case answer.More:
			next = "&cursor=" + answer.Cursor
		case answer.NextPage != "":
			next = "&page=" + answer.NextPage
		default:
			return strings.Join(pages, "|")
		}
	}
	return "endless"
}

func TestQueriesSelectAndPage(t *testing.T) {
	n := startNode(t)
	name := func(i int) string { return []string{"/a/x", "/a/y é?", "/b"}[(i-1)%3] }
	n.publishCount(1, 4, 1, name)
	earlier := n.Snapshots("/a/x")[0].Time
	testkit.Eventually(t, "the clock has moved", func() bool { return time.Now().UnixMilli() > earlier })
	n.publishCount(5, 9, 1, name)
	n.Batch(obj{"subject": "/a/z", "data": 10, "qos": "standard"})
	later := n.Snapshots("/b")[0].Time
	since := fmt.Sprint("since=", later)

	for _, c := range []struct{ query, want string }{
		{"snapshot/**?", "7 8 10 9"},
		{"snapshot/**?limit=2", "7 8|10 9"},
		{"snapshot/a/*?limit=1", "7|8|10"},
		{"snapshot/*?", "9"},
		{"snapshot/a?", ""},

		{"history/**?", "1 2 3 4 5 6 7 8 9"},
		{"history/**?limit=4", "1 2 3 4|5 6 7 8|9"},
		{"history/a/*?limit=3", "1 2 4|5 7 8"},
		{"history/b?limit=1", "3|6|9"},
		{"history/a/z?", ""},
		{"history/a/*?last=2", "7 8"},
		{"history/a/*?last=5&limit=2", "2 4|5 7|8"},
		{"history/b?last=100", "3 6 9"},
		{"history/**?limit=3&" + since, "5 6 7|8 9"},
		{"history/b?last=100&" + since, "6 9"},
		{"history/b?last=1&" + since, "9"},
		{"history/b?since=" + time.UnixMilli(later).UTC().Format(time.RFC3339Nano), "6 9"},
		{"history/b?since=1h", "3 6 9"},
		{"history/b?since=2200-01-01T00:00:00%2B01:00", ""},
	} {
		if got := n.pagesOf("/v1/" + c.query); got != c.want {
			t.Errorf("%s: got %q, want %q", c.query, got, c.want)
		}
	}
	if raw := n.Get("/v1/snapshot/none").Raw + n.Get("/v1/history/none").Raw; strings.Count(raw, `"messages":[]`) != 2 {
		t.Errorf("empty pages lack an empty list: %s", raw)
	}
}

func TestPagesOfLargeMessagesEndEarlyAndLoseNothing(t *testing.T) {
	n := startNode(t, withSizes(config.MiB, 4*config.MiB))
	n.publishCount(1, 6, 900_000, func(i int) string { return fmt.Sprint("/a/", i) })
	for _, path := range []string{"/v1/snapshot/**?", "/v1/history/**?"} {
		if got, want := n.pagesOf(path), "1 2 3 4 5|6"; got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestHistoryPagesOverOldHolesButNotOverNewOnes(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/few", MaxMessages: 2}))
	n.publishCount(1, 10, 1, func(i int) string { return []string{"/few", "/all"}[i%2] })
	if got, want := n.pagesOf("/v1/history/*?limit=2"), "1 3|5 7|8 9|10"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	first := n.Get("/v1/history/*?limit=2")
	n.Publish("/few", 11)
	wantRefusal(t, n.Do(http.MethodGet, "/v1/history/*?cursor="+first.Cursor, nil), 410, "history_trimmed", "snapshots")
}

func TestLastPageOfHistoryLeadsToWhatComesLater(t *testing.T) {
	n := startNode(t)
	n.Publish("/a", 1)
	cursor := n.Get("/v1/history/a").Cursor
	n.Publish("/a", 2)
	wantResults(t, n.Get("/v1/history/a?cursor="+cursor).Messages, "/a guaranteed 2")
	testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor}), "subscribed", "recovered /a 2", "synced full")
}

func TestFirstSnapshotPageHasACursorThatMissesNothing(t *testing.T) {
	n := startNode(t)
	n.publishCount(1, 4, 1, func(i int) string { return fmt.Sprint("/a/", i) })
	first := n.Get("/v1/snapshot/a/*?limit=2")
	n.Publish("/a/0", 5)
	n.Publish("/a/1", 6)
	n.Delete("/a/2")
	n.Publish("/a/4", 7)

	wantResults(t, n.Get("/v1/snapshot/a/*?page="+first.NextPage).Messages, "/a/3 guaranteed 3", "/a/4 guaranteed 8")
	testkit.WantOutline(t, n.visit("/a/*", obj{"cursor": first.Cursor, "snapshot": "none"}),
		"subscribed", "recovered /a/0 5", "recovered /a/1 6", "recovered /a/2 deleted", "recovered /a/4 7", "synced")
}

func TestDeleteIsAGuaranteedMessageWhateverTheRule(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/a", QoS: message.Standard, Retained: new(false)}))
	n.Batch(obj{"subject": "/a", "data": 1, "retained": true})
	s := n.Dial()
	s.Subscribe("/a", nil)
	seq := n.Delete("/a")

	for _, f := range append(n.History("/a"), s.Next()) {
		if !f.Deleted || f.Seq != 1 || seq != 1 || f.Data != nil || f.Retained != nil {
			t.Errorf("got %s, want a deletion with seq 1 and no data", f)
		}
	}
	if left := slices.Concat(n.Snapshots("/a"), messagesIn(n.visit("/a", nil))); len(left) > 0 {
		t.Errorf("the snapshot is still there: %s", left)
	}
}

func TestStandardDeliveryHasNoHistoryToQuery(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Delivery = message.Standard })
	wantResults(t, n.Batch(obj{"subject": "/a", "data": 1, "qos": "guaranteed"}), "/a standard")
	wantResults(t, n.History("/a"))
	wantRefusal(t, n.Do(http.MethodGet, "/v1/history/a?cursor="+n.head(), nil), 410, "no_history", "delivery: standard")
	wantResults(t, []testkit.Frame{n.OK(http.MethodDelete, "/v1/snapshot/a", nil)}, "/a standard")
}
