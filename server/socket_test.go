package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestBadFramesGetAnErrorAndDisturbNothing(t *testing.T) {
	n := startNode(t)
	s := n.Dial()
	s.Subscribe("/**", nil)
	for _, c := range []struct{ frame, address, says string }{
		{``, ``, "ends too early"},
		{`ping`, ``, "invalid JSON"},
		{`[{"op":"ping"}]`, ``, "JSON object"},
		{`{"op":"ping"}{"op":"ping"}`, ``, "more follows"},
		{`{}`, ``, `"op" must be`},
		{`{"op":7}`, ``, "a string"},
		{`{"op":"consume","id":2}`, `"id":2,`, "cannot name a consumer"},
		{`{"op":"listen","id":2}`, `"id":2,`, "unknown op"},
		{`{"op":"ping","extra":1}`, ``, `unknown field "extra"`},
		{`{"op":"refresh","token":7}`, ``, "a string"},

		{`{"op":"subscribe","subject":"/a"}`, ``, `needs an "id"`},
		{`{"op":"subscribe","id":"2","subject":"/a"}`, ``, "an integer"},
		{`{"op":"subscribe","id":9007199254740992,"subject":"/a"}`, ``, "an integer"},
		{`{"op":"subscribe","id":0}`, `"id":0,`, "no pattern"},
		{`{"op":"subscribe","id":2,"subjects":[]}`, `"id":2,`, "no pattern"},
		{`{"op":"subscribe","id":2,"subjects":"/a"}`, `"id":2,`, "a list"},
		{`{"op":"subscribe","id":2,"subjects":["/a",null]}`, `"id":2,`, "a string"},
		{`{"op":"subscribe","id":2,"subject":"/a","subjects":["/b"]}`, `"id":2,`, "both"},
		{`{"op":"subscribe","id":2,"subject":"/a","cursor":7}`, `"id":2,`, "a string"},
		{`{"op":"subscribe","id":2,"subject":"/a","last":1.5}`, `"id":2,`, "0 to 10000"},
		{`{"op":"subscribe","id":2,"subject":"/a","conflate":5}`, `"id":2,`, `nearest is "conflate_ms"`},
		{`{"op":"subscribe","id":2,"subject":"/a","priority":"urgent"}`, `"id":2,`, `"high"`},
		{`{"op":"subscribe","id":1,"subject":"/a"}`, `"id":1,`, "goes on"},
		{`{"op":"unsubscribe"}`, ``, `needs an "id"`},

		{`{"op":"publish","ref":3,"subject":"/a"}`, `"ref":3,`, "no data"},
		{`{"op":"publish","ref":3,"subject":"/a","data":{"b":}`, `"ref":3,`, "column 52"},
		{`{"op":"publish","ref":3,"messages":{}}`, `"ref":3,`, "a list"},
		{`{"op":"publish","ref":3,"messages":[]}`, `"ref":3,`, "empty"},
		{`{"op":"publish","ref":3,"qos":"standard","messages":[{"subject":"/a","data":1}]}`, `"ref":3,`, `"qos"`},
		{`{"op":"publish","ref":"3","subject":"/a","data":1}`, ``, "an integer"},

		// An error with the id 1 would tell the client that its subscription has ended.
		{`{"op":"publish","id":1,"subject":"/a","data":1}`, ``, `takes no "id"`},
		{`{"op":"publish","id":1,"subject":"/a","data":`, ``, "ends too early"},
		{`{"op":"unsubscribe","id":1,"subject":"/a"}`, ``, "takes none"},
		{`{"op":"ack","id":1}`, ``, `needs a "receipt"`},
	} {
		s.Send(c.frame)
		f := s.Next()
		if wantFailure(t, f, "bad_request", c.says); !strings.HasPrefix(f.Raw, `{"op":"error",`+c.address+`"code"`) || f.Retry {
			t.Errorf("%s: got %s, want it addressed to %q, without a retry", c.frame, f, c.address)
		}
	}
	n.wantNothingStored()
	n.Publish("/a", 1)
	testkit.WantOutline(t, s.Until("message"), "update /a 1")
}

func TestBinaryFrameIsMisuse(t *testing.T) {
	s := startNode(t).Dial()
	if err := s.Write(t.Context(), websocket.MessageBinary, []byte(`{"op":"ping"}`)); err != nil {
		t.Fatal(err)
	}
	wantClose(t, s, 4000, "bad_request")
}

func TestSubscriptionLimitsAreNamed(t *testing.T) {
	s := startNode(t, func(c *config.Config) { c.Limits.Subscriptions = 1 }).Dial()
	s.Send(obj{"op": "subscribe", "id": 1, "subjects": slices.Repeat([]string{"/a"}, 1001)})
	wantFailure(t, s.Next(), "too_large", "1000 patterns")
	s.Subscribe("/a", nil)
	s.Send(obj{"op": "subscribe", "id": 2, "subject": "/b"})
	wantFailure(t, s.Next(), "too_large", "limits.subscriptions")

	for range 2 { // the second finds nothing to end, and is answered all the same
		s.Send(obj{"op": "unsubscribe", "id": 1})
		s.Expect("unsubscribed")
	}
	s.Subscribe("/b", obj{"id": 2})
}

func TestSeveralPatternsShareOneOrderAndDeliverOnce(t *testing.T) {
	fromMemoryAndDisk(t, func(t *testing.T, tail func(*config.Config)) {
		n := startNode(t, tail)
		patterns := obj{"subject": nil, "subjects": []string{"/b", "/a/*", "/a/**", "a/x", "/b"}}
		s := n.Dial()
		cursor := lastCursor(s.Subscribe("", patterns))
		n.publishCount(1, 5, 1, func(i int) string { return []string{"/b", "/a/x", "/c", "/a/y/z", "/b"}[i-1] })

		wantOnce := func(frames []testkit.Frame) {
			t.Helper()
			wantResults(t, messagesIn(frames), "/b guaranteed 1", "/a/x guaranteed 2", "/a/y/z guaranteed 4", "/b guaranteed 5")
		}
		var live []testkit.Frame
		for range 4 {
			live = append(live, s.Until("message")...)
		}
		wantOnce(live)
		wantResults(t, messagesIn(n.visit("", patterns)), "/a/x guaranteed 2", "/a/y/z guaranteed 4", "/b guaranteed 5")
		patterns["cursor"] = cursor
		wantOnce(n.visit("", patterns))
	})
}

func TestPipelinedOverlappingSubscriptionsAreIndependent(t *testing.T) {
	n := startNode(t)
	n.Publish("/a/x", 1)
	s := n.As("").Dial()
	s.Send(obj{"op": "connect", "token": n.Token})
	for id, pattern := range []string{"/a/*", "/a/*", "/**"} {
		s.Send(obj{"op": "subscribe", "id": id, "subject": pattern})
	}
	s.Send(obj{"op": "publish", "subject": "/a/x", "data": 2})

	s.Expect("connected")
	byID := map[int64][]testkit.Frame{}
	for range 3 * 4 {
		f := s.Next()
		byID[f.ID] = append(byID[f.ID], f)
	}
	for id := range int64(3) {
		testkit.WantOutline(t, byID[id], "subscribed", "snapshot /a/x 1", "synced full", "update /a/x 2")
	}

	s.Send(obj{"op": "unsubscribe", "id": 0})
	s.Expect("unsubscribed")
	n.Publish("/a/x", 3)
	if a, b := s.Expect("message"), s.Expect("message"); a.ID*b.ID != 2 {
		t.Errorf("got %s and %s, want the ids 1 and 2", a, b)
	}
}

func TestUnsubscribedIsTheLastFrameOfItsIDUnderAFlood(t *testing.T) {
	n := startNode(t)
	var batch []obj
	for i := range 40 {
		batch = append(batch, obj{"subject": fmt.Sprint("/a/", i%2), "data": i, "qos": "standard"})
	}
	done := make(chan struct{})
	var flood sync.WaitGroup
	defer flood.Wait()
	defer close(done)
	flood.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				_, _ = n.Try(http.MethodPost, "/v1/publish", batch)
			}
		}
	})

	s := n.Dial()
	for round := range 200 {
		name := fmt.Sprint("/a/", round%2)
		s.Send(obj{"op": "subscribe", "id": 1, "subject": name})
		if round > 0 {
			s.Until("unsubscribed")
		}
		s.Expect("subscribed")
		for f := s.Next(); ; f = s.Next() {
			if f.Op == "message" && f.Subject != name {
				t.Fatalf("round %d: got %s after subscribing to %s", round, f, name)
			}
			if f.Type == "update" {
				break
			}
		}
		s.Send(obj{"op": "unsubscribe", "id": 1})
	}
}
