package server

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func keyed(subject string, data any, key string) obj {
	return obj{"subject": subject, "data": data, "idempotency_key": key}
}

func TestRepeatGetsTheFirstAnswerOnEveryTransportAndAfterARestart(t *testing.T) {
	n := startNode(t)
	repeat := func(query string, fields obj) []testkit.Frame {
		s := n.Dial()
		defer s.Cut()
		s.Send(obj{"op": "publish", "ref": 1, "messages": []obj{fields}})
		path := "/v1/publish" + fields["subject"].(string) + query
		return append(s.Expect("published").Results,
			n.OK(http.MethodPost, path, "[ 1 ]", "Idempotency-Key", "k"),
			n.OK(http.MethodPost, path+"&idempotency_key=k", "[1]"))
	}
	durable, fast := keyed("/a", []int{1}, "k"), keyed("/b", []int{1}, "k")
	fast["qos"] = "standard"
	const againA, againB = "/a guaranteed 1 duplicate", "/b standard duplicate"

	reader := n.Dial()
	reader.Subscribe("/*", nil)
	wantResults(t, repeat("?", durable), "/a guaranteed 1", againA, againA)
	wantResults(t, repeat("?qos=standard", fast), "/b standard", againB, againB)
	n.Publish("/end", 0)
	testkit.WantOutline(t, []testkit.Frame{reader.Next(), reader.Next(), reader.Next()}, "update /a [1]", "update /b [1]", "update /end 0")
	reader.Cut()

	n.restart()
	wantResults(t, repeat("?", durable), againA, againA, againA)
	wantResults(t, repeat("?qos=standard", fast), againB, againB, againB)
}

func TestKeyIsScopedByUserAndSubject(t *testing.T) {
	n := startNode(t, withAnonymous("/**"))
	as := func(user string, ttl time.Duration) testkit.API {
		return n.As(token(t, user, grant.Grant{Publish: subject.Set{"/**"}}, ttl))
	}
	wantResults(t, as("alice", time.Hour).Batch(keyed("/a", 1, "k"), keyed("/b", 2, "k")), "/a guaranteed 1", "/b guaranteed 2")
	wantResults(t, as("alice", 2*time.Hour).Batch(keyed("/a", 1, "k")), "/a guaranteed 1 duplicate")
	wantResults(t, as("bob", time.Hour).Batch(keyed("/a", 3, "k")), "/a guaranteed 3")
	wantResults(t, n.As("").Batch(keyed("/a", 4, "k")), "/a guaranteed 4")
	wantResults(t, n.As("").Batch(keyed("/a", 4, "k")), "/a guaranteed 4 duplicate")
}

func TestKeyWithOtherContentConflicts(t *testing.T) {
	n := startNode(t)
	n.Batch(keyed("/a", 1, "k"))
	for _, c := range []struct{ method, path, body, contentType string }{
		{"POST", "/v1/publish/a", "2", ""},
		{"POST", "/v1/publish/a", "1", "application/octet-stream"},
		{"POST", "/v1/publish/a?qos=standard", "1", ""},
		{"POST", "/v1/publish/a?retained=false", "1", ""},
		{"DELETE", "/v1/snapshot/a", "", ""},
	} {
		answer := n.Do(c.method, c.path, c.body, "Idempotency-Key", "k", "Content-Type", c.contentType)
		if wantRefusal(t, answer, 409, "idempotency_conflict", "new key"); answer.Error != nil && answer.Error.Index != nil {
			t.Errorf("a single publish has an index: %s", answer.Frame)
		}
	}
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a?idempotency_key=j", "1", "Idempotency-Key", "k"), 400, "bad_request", "once")
	wantResults(t, n.History("/a"), "/a guaranteed 1")
}

func TestEachMessageOfABatchIsJudgedAloneForRepeats(t *testing.T) {
	n := startNode(t)
	n.Batch(keyed("/a", 0, "old"))
	wantResults(t, n.Batch(keyed("/a", 1, "new"), keyed("/a", 0, "old"), keyed("/a", 1, "new")),
		"/a guaranteed 2", "/a guaranteed 1 duplicate", "/a guaranteed 2 duplicate")

	plain := obj{"subject": "/a", "data": 1}
	under := func(key string, batch ...obj) []testkit.Frame {
		return n.OK(http.MethodPost, "/v1/publish", batch, "Idempotency-Key", key).Results
	}
	wantResults(t, under("h", plain, plain, keyed("/a", 0, "old")), "/a guaranteed 3", "/a guaranteed 4", "/a guaranteed 1 duplicate")
	wantResults(t, under("h", plain, plain, plain), "/a guaranteed 3 duplicate", "/a guaranteed 4 duplicate", "/a guaranteed 5")
	wantResults(t, under("other", plain), "/a guaranteed 6")
}

func TestKeyEndsWithItsTTLOrElseTheWindow(t *testing.T) {
	for name, c := range map[string]struct{ window, ttl time.Duration }{
		"ttl":    {time.Hour, 20 * time.Millisecond},
		"window": {20 * time.Millisecond, 0},
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, func(cfg *config.Config) { cfg.History.IdempotencyWindow = c.window })
			m := keyed("/a", 1, "k")
			if c.ttl != 0 {
				m["idempotency_ttl_ms"] = c.ttl.Milliseconds()
			}
			n.Batch(m)
			testkit.Eventually(t, "the key is free again", func() bool { return !n.Batch(m)[0].Duplicate })
			wantResults(t, n.History("/a"), "/a guaranteed 1", "/a guaranteed 2")
		})
	}
}

func TestTTLAboveTheWindowIsRefusedOnEveryWayIn(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.History.IdempotencyWindow = time.Minute })
	m := keyed("/a", 1, "k")
	m["idempotency_ttl_ms"] = 60_001
	const words = "at most 60000 ms"
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish/a?idempotency_ttl_ms=60001", "1", "Idempotency-Key", "k"), 400, "bad_request", words)
	wantRefusal(t, n.Do(http.MethodPost, "/v1/publish", []obj{keyed("/a", 0, "j"), m}), 400, "bad_request", words)

	n.Define("c", "/job", nil)
	n.Publish("/job", 1)
	s := n.Worker("c", nil)
	for _, frame := range []obj{{"op": "publish", "ref": 1, "messages": []obj{m}}, testkit.Verdict("ack", s.Next(), obj{"ref": 2, "publish": []obj{m}})} {
		s.Send(frame)
		if f := s.Next(); f.Code != "bad_request" || !strings.Contains(f.Raw, `"max_ttl_ms":60000`) {
			t.Errorf("%s got %s", frame["op"], f)
		}
	}
	n.AwaitCounts("c", testkit.Counts{InFlight: 1})
	m["idempotency_ttl_ms"] = 60_000
	wantResults(t, n.Batch(m), "/a guaranteed 2")
}

func TestConcurrentRepeatsTakeEffectOnce(t *testing.T) {
	n := startNode(t)
	answers := make([]testkit.Answer, 16)
	var publishers sync.WaitGroup
	for i := range answers {
		publishers.Go(func() { answers[i], _ = n.Try(http.MethodPost, "/v1/publish/a", "1", "Idempotency-Key", "k") })
	}
	publishers.Wait()

	firsts := 0
	for _, a := range answers {
		if a.Seq != 1 {
			t.Errorf("got status %d and %s, want seq 1", a.Status, a.Frame)
		}
		if !a.Duplicate {
			firsts++
		}
	}
	if firsts != 1 {
		t.Errorf("%d answers are not duplicates, want 1", firsts)
	}
	wantResults(t, n.History("/a"), "/a guaranteed 1")
}

func TestFullKeyBudgetRefusesOnlyNewKeys(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.History.IdempotencyBytes = 200 })
	n.Batch(keyed("/a", 1, "first"))

	full := n.Do(http.MethodPost, "/v1/publish", []obj{keyed("/a", 2, "second"), keyed("/a", 3, "third")})
	wantRefusal(t, full, 503, "storage_full", "history.idempotency_bytes")
	if wantIndex(t, full.Error, 1); full.Header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	wantResults(t, n.Batch(keyed("/a", 2, "second"), keyed("/a", 1, "first"), obj{"subject": "/a", "data": 4}),
		"/a guaranteed 2", "/a guaranteed 1 duplicate", "/a guaranteed 3")

	s := n.Dial()
	s.Send(obj{"op": "publish", "messages": []obj{keyed("/a", 3, "third")}})
	if f := s.Next(); f.Code != "storage_full" || !f.Retry {
		t.Errorf("got %s, want storage_full and a retry", f)
	}
}
