package server

import (
	"net/http"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
)

var stop = obj{"subject": "/fleet/all/stop", "data": 0, "supersedes": []string{"/fleet/all/drive", "/fleet/van/*/drive"}}

func TestVanThatComesBackGetsTheStopAndNoStaleCommand(t *testing.T) {
	n := startNodeOn(t, vfs.NewCrashableMem(), withFleet)
	n.OK(http.MethodPut, "/v1/consumers/dev-7", nil)
	n.Batch(counting("/fleet/all/drive", 3000)...)
	n.Batch(obj{"subject": "/fleet/van/7/lights", "data": -1}, obj{"subject": "/fleet/van/7/drive", "data": -2, "delay_ms": 1},
		obj{"subject": "/fleet/van/7/drive", "data": -3}, stop, obj{"subject": "/fleet/van/7/drive", "data": -4})

	n.disk = n.disk.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
	n.restart()
	van := n.device("7")
	for _, data := range []int{0, -1, -4} {
		van.Send(verdict("ack", consumed(t, van, data, 1), nil))
	}
	n.AwaitCounts("dev-7", counts{Acked: 3, Cancelled: 3002})
	if history := n.History("/fleet/van/7/drive"); len(history) != 3 {
		t.Errorf("history has %v", history)
	}
	n.Define("late", "/fleet/**", obj{"start": "oldest"})
	n.AwaitCounts("late", counts{Pending: 3, Cancelled: 3002})
}

func TestSupersededMessageIsNotSentAgainWhereverItWas(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"backoff": anHour})
	n.Batch(counting("/a", 4)...)
	worker := n.Worker("c", obj{"max_in_flight": 4})
	n.confirm("reject", consumed(t, worker, 0, 1), nil)
	n.confirm("nack", consumed(t, worker, 1, 1), nil)
	consumed(t, worker, 2, 1)
	carriedOut := consumed(t, worker, 3, 1)
	n.OK(http.MethodPost, "/v1/publish/b?supersedes=/a", 0)
	n.AwaitCounts("c", counts{InFlight: 2, DeadLetters: 1, Cancelled: 1})

	worker.Cut()
	n.AwaitCounts("c", counts{DeadLetters: 1, Cancelled: 3})
	n.OK(http.MethodPost, "/v1/consumers/c/dead-letters/redrive", nil)
	n.confirm("ack", carriedOut, obj{"reply": "late"})
	n.AwaitCounts("c", counts{DeadLetters: 1, Cancelled: 2, Acked: 1})
	n.wantReport(3, "c cancelled 1")
	n.wantReport(4, `c acked 1 "late"`)
}

func TestNewCommandDoesNotWaitForTheBackoffOfOneThatItSupersedes(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"ordered": true, "backoff": anHour})
	n.Batch(counting("/a", 3)...)
	worker := n.Worker("c", nil)
	n.confirm("nack", consumed(t, worker, 0, 1), nil)
	n.Batch(obj{"subject": "/a", "data": 9, "supersedes": []string{"/a"}})
	consumed(t, worker, 9, 1)
}

func TestLateAckCountsForARedrivenMessageThatWasThenSuperseded(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", nil)
	n.Publish("/a", 1)
	worker := n.Worker("c", nil)
	held := consumed(t, worker, 1, 1)
	worker.Send(obj{"op": "pause", "id": 1})
	worker.Expect("paused")
	n.confirm("reject", held, nil)
	n.OK(http.MethodPost, "/v1/consumers/c/dead-letters/redrive", nil)
	n.OK(http.MethodPost, "/v1/publish/b?supersedes=/a", 2)
	n.AwaitCounts("c", counts{Cancelled: 1})
	n.wantReport(1, "c cancelled 1")
	n.confirm("ack", held, nil)
	n.wantReport(1, "c acked 1")
}

func TestRepeatOfAPublishSupersedesNothingMore(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", nil)
	keyed := obj{"subject": "/b", "data": 0, "supersedes": []string{"/a"}, "idempotency_key": "k"}
	n.Batch(keyed, obj{"subject": "/a", "data": 1})
	n.Batch(keyed)
	keyed["supersedes"] = []string{"/*"}
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", keyed), 409, "idempotency_conflict", "other content")
	n.AwaitCounts("c", counts{Pending: 1})
}

func TestSupersedingNeedsAGrantForAllThatItCancels(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a/**", nil)
	n.Publish("/a/2/x", 1)
	narrow := n.As(token(t, "u", grant.Grant{Publish: subject.Set{"/a/*", "/a/1/**"}}, time.Hour))
	for _, pattern := range []string{"/a/**", "/a/*/x", "/**"} {
		wantRefusal(t, narrow.Do(http.MethodPost, "/v1/publish/a/1?supersedes="+pattern, 1), 403, "forbidden", "permissions.publish")
	}
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a/1?supersedes=/$presence/*", 1), 403, "forbidden", "server")
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a/1?supersedes=/a/1&qos=standard", 1), 400, "bad_request", "guaranteed")
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a/1?supersedes=/a/1,/a/2", 1), 400, "bad_request", "JSON list")
	narrow.OK(http.MethodPost, `/v1/publish/a/1?supersedes=["/a/*","/a/1/**"]`, 1)
	n.AwaitCounts("c", counts{Pending: 2})
}
