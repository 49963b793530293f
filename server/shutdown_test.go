package server

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestShutdownFailsReadinessAndFinishesAcceptedPublishes(t *testing.T) {
	var gate syncGate
	n := startNodeOn(t, gate.disk())
	idle, publisher := n.Dial(), n.Dial()
	idle.Subscribe("/other", nil)
	release := gate.hold(t, func() { publisher.Send(obj{"op": "publish", "ref": 1, "subject": "/a", "data": 1}) })

	var stopping sync.WaitGroup
	stopping.Go(n.stop)
	if code, frames := idle.Closed(); code != 1012 || len(frames) != 1 || !frames[0].Retry {
		t.Errorf("an idle socket got %v and code %d, want an error to retry and 1012", frames, code)
	}
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/v1/ws": 503, "/v1/sse/a": 503} {
		if answer := n.Do(http.MethodGet, path, nil); answer.Status != want || (want == 503) != (answer.Header.Get("Retry-After") != "") {
			t.Errorf("%s while stopping: %d %v, want %d", path, answer.Status, answer.Header, want)
		}
	}
	publisher.Send(obj{"op": "publish", "ref": 2, "subject": "/a", "data": 2})
	if f := publisher.Expect("error"); f.Ref != 2 || f.Code != "unavailable" {
		t.Errorf("a publish while stopping got %s", f)
	}

	release()
	code, frames := publisher.Closed()
	testkit.WantOutline(t, frames, "published", "error unavailable")
	if code != 1012 {
		t.Errorf("the publisher was closed with %d, want 1012", code)
	}
	stopping.Wait()

	n.start()
	if history := n.History("/a"); len(history) != 1 || string(history[0].Data) != "1" {
		t.Errorf("history is %v, want only the accepted publish", history)
	}
}

func TestSecondServerOnOneDirectoryIsRefused(t *testing.T) {
	n := startNode(t)
	if _, err := Open(n.config, n.server.log); err == nil {
		t.Fatal("two servers opened one store")
	}
	if seq := n.Publish("/a", 1); seq != 1 {
		t.Errorf("the first server went on at seq %d", seq)
	}
}

func TestShutdownDoesNotWaitForAStalledDisk(t *testing.T) {
	t.Parallel()
	var gate syncGate
	n := startNodeOn(t, gate.disk())
	s := n.Dial()
	gate.hold(t, func() { s.Send(obj{"op": "publish", "subject": "/a", "data": 1}) })
	n.stop()
	if !strings.Contains(n.log.String(), "the store is still busy") {
		t.Errorf("the log is %q", n.log.String())
	}
}
