package server

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

const roomForTwo = 400 // of these tests' messages

func TestFullConsumerRefusesWhatItWouldHaveToKeep(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/a", MaxMessages: 1}))
	n.Define("roomy", "/**", nil)
	n.Define("small", "/a", obj{"max_bytes": roomForTwo})
	keyed := obj{"subject": "/a", "data": 0, "idempotency_key": "k"}
	n.Batch(keyed)
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", counting("/a", 2)), 503, "storage_full", `index 1: the consumer "small"`)
	n.Publish("/a", 1)
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a?delay_ms=5", 2), 503, "storage_full", `"small"`)
	n.Batch(keyed, obj{"subject": "/a", "data": 2, "qos": "standard"}, obj{"subject": "/b", "data": 3})
	n.AwaitCounts("roomy", counts{Pending: 3})

	n.restart()
	worker := n.Worker("small", nil)
	first, second := consumed(t, worker, 0, 1), consumed(t, worker, 1, 1)
	n.confirm("reject", first, nil)
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a", 4), 503, "storage_full", "dead letters")
	if answer := n.confirm("ack", second, obj{"publish": counting("/a", 2)}); answer.Code != "storage_full" {
		t.Errorf("an ack that needs more room than it frees got %s", answer)
	}
	n.confirm("ack", second, obj{"publish": counting("/a", 1)})
	consumed(t, worker, 0, 1)
	n.OK(http.MethodDelete, "/v1/consumers/small/dead-letters", nil)
	n.Publish("/a", 5)
	n.AwaitCounts("small", counts{InFlight: 2, Acked: 1})
}

func TestFullConsumerNeverRefusesTheServersOwnMessages(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Presence = true })
	n.Define("c", "/$presence/*", obj{"max_bytes": 1})
	n.Dial()
	n.AwaitCounts("c", counts{Pending: 1})
}

func TestWhatAConsumerDropsIsCountedLoggedAndTold(t *testing.T) {
	n := startNode(t)
	n.Define("van", "/a", obj{"max_bytes": roomForTwo, "when_full": "drop"})
	n.Batch(counting("/a", 8)...)
	n.AwaitCounts("van", counts{Pending: 2, Dropped: 6})
	testkit.Eventually(t, "the log says so", func() bool { return strings.Contains(n.log.String(), "consumer=van dropped=") })
	if metrics := n.Get("/metrics").Raw; !strings.Contains(metrics, "\ntidegate_consumer_dropped_total 6\n") || strings.Contains(metrics, "van") {
		t.Errorf("the metrics are:\n%s", metrics)
	}

	worker := n.Dial()
	worker.Send(obj{"op": "consume", "id": 1, "consumer": "van"})
	for _, want := range []string{`{"op":"subscribed","id":1,"ack_timeout_ms":30000,"dropped":6}`, `{"op":"dropped","id":1,"count":6,"dropped":6}`} {
		if got := worker.Next().Raw; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	consumed(t, worker, 6, 1)
	consumed(t, worker, 7, 1)
}

func TestWhatAConsumerWouldNeverDeliverPushesNothingOut(t *testing.T) {
	t.Parallel()
	route := obj{"subject": "/route", "data": strings.Repeat("x", 5000), "supersedes": []string{"/route"}}
	many := slices.Repeat([]obj{{"subject": "/route", "data": 0, "supersedes": []string{"/route"}}}, 9000) // more than one entry can count
	for name, c := range map[string]struct {
		burst [][]obj
		want  counts
	}{
		"cancelled": {slices.Repeat([][]obj{{route}}, 100), counts{Pending: 3, Cancelled: 99}},
		"many":      {[][]obj{many}, counts{Pending: 3, Cancelled: 8999}},
		"too large": {[][]obj{{{"subject": "/map", "data": strings.Repeat("x", 120_000)}}, {route}}, counts{Pending: 3, Dropped: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t)
			for _, consumer := range []string{"absent", "busy", "watched"} {
				n.Define(consumer, "/*", obj{"max_bytes": 100_000, "when_full": "drop", "max_in_flight": 1})
			}
			n.Batch(counting("/unlock", 2)...)
			consumed(t, n.Worker("busy", nil), 0, 1)
			for _, batch := range c.burst {
				n.Batch(batch...)
				n.Get("/v1/consumers/watched")
			}
			n.Define("clock", "/own/tick", obj{"max_age": "1ms"}) // once this has dropped, the others have had their turn
			n.Publish("/own/tick", 0)
			n.AwaitCounts("clock", counts{Dropped: 1})

			n.restart()
			for _, consumer := range []string{"absent", "busy", "watched"} {
				n.AwaitCounts(consumer, c.want)
			}
		})
	}
}

func TestMessageLargerThanAllTheRoomIsRefusedAsSuch(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"max_bytes": roomForTwo})
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a", strings.Repeat("1", roomForTwo)), 503, "storage_full", "larger than its max_bytes")
}

func TestMessagePastMaxAgeIsDropped(t *testing.T) {
	n := startNode(t)
	n.Define("van", "/a", obj{"max_age": "20ms"})
	n.Define("patient", "/a", nil)
	n.Publish("/a", 1)
	n.AwaitCounts("van", counts{Dropped: 1})
	n.Define("van", "/a", obj{"max_age": "7d"})
	n.Publish("/a", 2)

	worker := n.Worker("van", nil)
	worker.Expect("dropped")
	consumed(t, worker, 2, 1)
	n.AwaitCounts("patient", counts{Pending: 2})
}

func TestSnapshotsExpiryIsNoJob(t *testing.T) {
	n := startNode(t, withRules(config.Rule{Match: "/jobs/*", SnapshotTTL: time.Millisecond}))
	n.Define("c", "/jobs/*", nil)
	n.Publish("/jobs/1", 1)
	testkit.Eventually(t, "the snapshot has expired", func() bool { return len(n.History("/jobs/*")) == 2 })
	n.Define("late", "/jobs/*", obj{"start": "oldest"})
	n.OK(http.MethodDelete, "/v1/snapshot/jobs/2", nil) // which is one
	n.AwaitCounts("c", counts{Pending: 2})
	n.AwaitCounts("late", counts{Pending: 2})
}
