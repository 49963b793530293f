package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestConsumerTakesEachMessageOfItsPatternsOnceAndKeepsItsBacklogWhenTheyChange(t *testing.T) {
	n := startNode(t)
	publish := func(from int, names ...string) {
		for i, name := range names {
			n.Publish(name, from+i)
		}
	}
	n.OK(http.MethodPut, "/v1/consumers/c", obj{"subjects": []string{"/a/*", "/*/1", "/a/1"}})
	publish(0, "/a/1", "/b/1", "/a/2")
	publish(-1, "/b/2")
	n.OK(http.MethodPut, "/v1/consumers/c", obj{"subjects": []string{"/b/*"}})
	publish(-1, "/a/1")
	publish(3, "/b/1", "/b/2")

	n.restart()
	worker := n.Worker("c", nil)
	for i := range 5 {
		consumed(t, worker, i, 1)
	}
	n.AwaitCounts("c", counts{InFlight: 5})
}

func TestUrgentMessagePassesTheBacklog(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/van/stop", Priority: message.High}, config.Rule{Match: "/van/log", Priority: message.Low}))
	n.Define("urgent", "/van/*", obj{"by_priority": true, "max_in_flight": 1})
	n.Define("plain", "/van/*", obj{"max_in_flight": 1})
	n.Publish("/van/log", -1)
	n.Batch(counting("/van/drive", 5000)...)
	n.Publish("/van/stop", -2)

	worker := n.Worker("urgent", nil)
	worker.Send(verdict("ack", consumed(t, worker, -2, 1), nil))
	consumed(t, worker, 0, 1)
	consumed(t, n.Worker("plain", nil), -1, 1)
}

func TestConsumerThatCanGetNothingSaysSo(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/ticks/kept"}, config.Rule{Match: "/ticks/**", QoS: message.Standard}))
	for pattern, warned := range map[string]bool{"/ticks/a/*": true, "/ticks/*": false, "/**": false, "/other": false} {
		got := n.OK(http.MethodPut, "/v1/consumers/c", obj{"subjects": []string{pattern, "/ticks/b"}}).Raw
		if strings.Contains(got, `"warning":"it gets nothing`) != warned {
			t.Errorf("on %s: %s", pattern, got)
		}
	}
	n.config.Delivery = message.Standard
	n.restart()
	if got := n.Get("/v1/consumers").Raw; !strings.Contains(got, "delivery: guaranteed") {
		t.Errorf("got %s", got)
	}
}

func TestOperatorSeesWhatEachPendingMessageWaitsFor(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/*", obj{"ordered": true, "backoff": anHour, "max_in_flight": 1})
	n.Batch(obj{"subject": "/a", "data": 1}, obj{"subject": "/a", "data": 2}, obj{"subject": "/d", "data": 3, "delay_ms": 3_600_000},
		obj{"subject": "/b", "data": 4}, obj{"subject": "/c", "data": 5}, obj{"subject": "/c", "data": 6})
	worker := n.Worker("c", nil)
	worker.Send(verdict("nack", consumed(t, worker, 1, 1), obj{"error": "no"}))
	held := consumed(t, worker, 4, 1)

	pending := n.Pending("c")
	var got []string
	for _, p := range pending {
		got = append(got, fmt.Sprintf("%s %s %d%s", p.Message.Data, p.State, p.Attempts, p.Error))
	}
	want := []string{"1 waiting 1no", "2 blocked 0", "4 in_flight 1", "5 ready 0", "6 ready 0", "3 delayed 0"}
	if !slices.Equal(got, want) || pending[2].MessageID != held.MessageID {
		t.Errorf("got %q, want %q", got, want)
	}
	wantRefusal(t, n.Do(http.MethodGet, "/v1/consumers/c/pending?page=x", nil), 400, "bad_request", "next_page")

	testkit.Eventually(t, "the oldest has aged", func() bool {
		var shown struct {
			OldestAgeMS int64 `json:"oldest_age_ms"`
		}
		return json.Unmarshal([]byte(n.Get("/v1/consumers/c").Raw), &shown) == nil && shown.OldestAgeMS > 20 && shown.OldestAgeMS < 600_000
	})
}
