package server

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestConsumerGetsDefaultsAndTakesItsOwnSettingsBack(t *testing.T) {
	n := startNode(t)
	const want = `{"name":"50%25 é|?","subject":"/orders/**","start":"new","ack_timeout_ms":30000,"max_attempts":5,` +
		`"backoff":{"initial_ms":1000,"max_ms":60000},"max_in_flight":100,"ordered":false,"exclusive":false,"by_priority":false,` +
		`"max_bytes":1073741824,"when_full":"refuse",` +
		`"pending":0,"delayed":0,"in_flight":0,"dead_letters":0,"acked":0,"dropped":0,"cancelled":0,"bytes":0,"workers":0,"oldest_age_ms":0}` + "\n"
	if got := n.Define("50%25 é|?", "orders/**", nil).Raw; got != want {
		t.Fatalf("got  %swant %s", got, want)
	}
	settings, _, _ := strings.Cut(want, `,"pending"`)
	if got := n.OK(http.MethodPut, testkit.ConsumerPath("50%25 é|?"), settings+"}").Raw; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", nil)
	for _, c := range []struct{ name, body, code, says string }{
		{"c", ``, "bad_request", `"subject"`},
		{"c", `[]`, "bad_request", "JSON object"},
		{"c", `{"subject":"/a/**/b"}`, "bad_subject", "**"},
		{"c", `{"subject":"/b"}`, "conflict", `give "subjects"`},
		{"c", `{"subjects":[]}`, "bad_request", "subjects"},
		{"c", `{"subject":"/a","subjects":["/b"]}`, "bad_request", "give one"},
		{"c", `{"subject":"/a","when_full":"block"}`, "bad_request", `"drop"`},
		{"c", `{"subject":"/a","max_age":7}`, "bad_request", `"7d"`},
		{"c", `{"subject":"/a","max_age":"-1s"}`, "bad_request", `"7d"`},
		{"c", `{"subject":"/a","start":"all"}`, "bad_request", `"oldest"`},
		{"c", `{"subject":"/a","max_attempts":0}`, "bad_request", "from 1"},
		{"c", `{"subject":"/a","ack_timeout":5}`, "bad_request", `nearest is "ack_timeout_ms"`},
		{"c", `{"subject":"/a","backoff":5}`, "bad_request", "initial_ms"},
		{"c", `{"subject":"/a","backoff":{"initial_ms":5,"max_ms":4}}`, "bad_request", "more than"},
		{"c", `{"subject":"/a","priority":"urgent"}`, "bad_request", `"high"`},
		{"c", `{"subject":"/a","name":"d"}`, "bad_request", "URL"},
		{"a/b", `{"subject":"/a"}`, "bad_request", "cannot name"},
		{"a\nb", `{"subject":"/a"}`, "bad_request", "cannot name"},
	} {
		status := map[bool]int{false: 400, true: 409}[c.code == "conflict"]
		wantRefusal(t, n.Do(http.MethodPut, testkit.ConsumerPath(c.name), c.body), status, c.code, c.says)
	}
	wantRefusal(t, n.Do(http.MethodGet, "/v1/consumers/d", nil), 404, "not_found", `"d"`)
	wantRefusal(t, n.Do(http.MethodGet, "/v1/consumers/c/dead-letters?page=x", nil), 400, "bad_request", "next_page")
	wantRefusal(t, n.Do(http.MethodDelete, "/v1/consumers/c/dead-letters", `{"seq":[1]}`), 400, "bad_request", `"seqs"`)

	standard := startNode(t, func(c *config.Config) { c.Delivery = message.Standard })
	wantRefusal(t, standard.Do(http.MethodPut, "/v1/consumers/c", obj{"subject": "/a"}), 400, "bad_request", "delivery: guaranteed")
}

func TestConsumersAreListedInPages(t *testing.T) {
	n := startNode(t)
	for _, name := range []string{"c", "a", "b &"} {
		n.Define(name, "/a", nil)
	}
	first := n.Get("/v1/consumers?limit=2")
	second := n.Get("/v1/consumers?limit=2&page=" + url.QueryEscape(first.NextPage))
	if strings.Count(first.Raw, `"name"`) != 2 || !strings.HasPrefix(second.Raw, `{"consumers":[{"name":"c"`) || second.NextPage != "" {
		t.Errorf("got %s, then %s", first.Raw, second.Raw)
	}
}

func TestDeletedConsumerEndsItsWorkersAndLeavesNothingToItsNamesake(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Define("c", "/a", nil)
	n.Batch(obj{"subject": "/a", "data": 1}, obj{"subject": "/a", "data": 2})
	worker := n.Worker("c", nil)
	worker.Send(verdict("reject", consumed(t, worker, 1, 1), nil))
	old := consumed(t, worker, 2, 1)
	n.AwaitCounts("c", counts{InFlight: 1, DeadLetters: 1})

	n.OK(http.MethodDelete, "/v1/consumers/c", nil)
	if f := worker.Next(); f.Code != "not_found" || f.ID != 1 {
		t.Errorf("the worker got %s", f)
	}
	n.Define("c", "/a", obj{"start": "oldest"})
	if answer := n.confirm("ack", old, nil); answer.Op != "error" {
		t.Errorf("the old receipt got %s", answer)
	}
	n.restart()
	n.AwaitCounts("c", counts{Pending: 2})
	n.wantDeadLetters("c")
}
