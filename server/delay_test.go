package server

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestDelayedMessageWaitsOnlyForConsumers(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"ordered": true})
	due := time.Now().Add(500 * time.Millisecond).UnixMilli()
	n.Batch(obj{"subject": "/a", "data": 1, "delay_ms": 365 * 24 * time.Hour.Milliseconds()}, obj{"subject": "/a", "data": 2, "deliver_at": due},
		obj{"subject": "/a", "data": 3}, obj{"subject": "/a", "data": 4, "deliver_at": time.Now().UnixMilli() - 1000})
	if history := n.History("/a"); len(history) != 4 {
		t.Errorf("history has %v", history)
	}

	n.config.History.MaxBytes = 1
	n.restart()
	worker := n.Worker("c", nil)
	for _, data := range []int{3, 4, 2} {
		worker.Send(verdict("ack", consumed(t, worker, data, 1), nil))
	}
	if early := due - time.Now().UnixMilli(); early > 0 {
		t.Errorf("it came %d ms early", early)
	}
	n.AwaitCounts("c", counts{Pending: 1, Acked: 3})
	testkit.Eventually(t, "history is empty", func() bool { return len(n.History("/a")) == 0 })
	if pending := n.Pending("c"); len(pending) != 1 || pending[0].State != "delayed" || string(pending[0].Message.Data) != "1" {
		t.Errorf("pending: %+v", pending)
	}
}

func TestDelayedMessageComesOnceHoweverTheSubjectsChange(t *testing.T) {
	n := startNode(t)
	changes := map[string][]string{
		"leaves": {"/b/*"}, "narrows": {"/a/1"}, "widens": {"/**"}, "returns": {"/b/*", "/a/*"}, "wanders": {"/**", "/a/2", "/b/*"},
	}
	for name := range changes {
		n.Define(name, "/a/*", nil)
	}
	n.Batch(obj{"subject": "/a/1", "data": 1, "delay_ms": 1000}, obj{"subject": "/a/2", "data": 2, "delay_ms": 1000})
	for name, patterns := range changes {
		for _, p := range patterns {
			n.OK(http.MethodPut, "/v1/consumers/"+name, obj{"subjects": []string{p}})
		}
	}
	n.Publish("/a/3", 3)
	if pending := n.Pending("leaves"); len(pending) != 2 {
		t.Errorf("pending: %+v", pending)
	}

	n.restart()
	for name := range changes {
		want := []int{1, 2}
		if name == "widens" || name == "returns" {
			want = []int{1, 2, 3}
		}
		worker := n.Worker(name, nil)
		var got []int
		for range want {
			f := worker.Expect("message")
			got = append(got, int(f.Seq))
			n.confirm("ack", f, nil)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s got %v", name, got)
		}
		n.AwaitCounts(name, counts{Acked: len(want)})
	}
}

func TestDelayThatCannotBeKeptIsRefused(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.History.MaxBytes = 100 })
	now := time.Now().UnixMilli()
	for query, says := range map[string]string{
		"delay_ms=-1":          "delay_ms",
		"delay_ms=99999999999": "delay_ms",
		fmt.Sprint("deliver_at=", now+400*24*time.Hour.Milliseconds()): "within a year",
		fmt.Sprint("deliver_at=", now/1000+60):                         "milliseconds",
		fmt.Sprint("delay_ms=1&deliver_at=", now):                      "give one",
		fmt.Sprint("delay_ms=120000&expires_at=", now+60_000):          "before it is due",
		"delay_ms=1&qos=standard":                                      "guaranteed",
	} {
		wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a?"+query, 1), 400, "bad_request", says)
	}
	testkit.Eventually(t, "delayed messages have no more room", func() bool {
		answer := n.Do(http.MethodPost, "/v1/publish/a?delay_ms=3600000", 1)
		return answer.Error != nil && answer.Error.Code == "storage_full"
	})
	n.Publish("/a", 1)
}
