package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

func (n *node) wantDeadLetters(name string, want ...string) {
	n.t.Helper()
	var got []string
	for _, l := range n.DeadLetters(name) {
		got = append(got, fmt.Sprintf("%s %s after %d: %s", l.Message.Data, l.Reason, l.Attempts, l.Error))
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("dead letters:\n got %q\nwant %q", got, want)
	}
}

func TestEachWayOfDyingLeavesOneDeadLetterThatOutlivesHistory(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Define("c", "/a", obj{"backoff": anHour})
	n.Batch(obj{"subject": "/a", "data": 1}, obj{"subject": "/a", "data": 2})
	worker := n.Worker("c", nil)
	worker.Send(verdict("reject", consumed(t, worker, 1, 1), obj{"error": "no such <account>"}))
	worker.Send(verdict("nack", consumed(t, worker, 2, 1), obj{"error": strings.Repeat("é", 1000)}))
	n.AwaitCounts("c", counts{Pending: 1, DeadLetters: 1})

	n.Define("c", "/a", obj{"max_attempts": 1, "ack_timeout_ms": 1})
	n.Publish("/a", 3)
	n.AwaitCounts("c", counts{DeadLetters: 3})

	n.config.History.MaxBytes = 1
	n.restart()
	testkit.Eventually(t, "history is empty", func() bool { return len(n.History("/a")) == 0 })
	n.wantDeadLetters("c", "1 rejected after 1: no such <account>", "2 max_attempts after 1: "+strings.Repeat("é", 256),
		"3 max_attempts after 1: no answer came within the acknowledgement timeout")
}

func TestRedriveAndPurgeTouchOnlyWhatTheyName(t *testing.T) {
	const total = 2500 // more than one page, and more than one entry
	n := startNode(t)
	for _, name := range []string{"c", "other"} {
		n.Define(name, "/a", obj{"max_attempts": 1, "max_in_flight": total})
	}
	n.Batch(slices.Repeat([]obj{{"subject": "/a", "data": 1}}, total)...)
	for _, name := range []string{"c", "other"} {
		worker := n.Worker(name, nil)
		for range total {
			worker.Send(verdict("nack", worker.Next(), nil))
		}
		n.AwaitCounts(name, counts{DeadLetters: total})
		worker.Cut()
		testkit.Eventually(t, "the worker has gone", func() bool { return n.Workers(name) == 0 })
	}
	letters := n.DeadLetters("c")
	if len(letters) != total || letters[total-1].Message.Seq != total {
		t.Fatalf("%d dead letters are listed", len(letters))
	}

	for _, c := range []struct{ method, path, body, answer string }{
		{http.MethodDelete, "", `{"seqs":[]}`, `{"purged":0}`},
		{http.MethodDelete, "", `{"seqs":null}`, `{"purged":0}`},
		{http.MethodDelete, "", `{"seqs":[2,1,1,99999]}`, `{"purged":2}`},
		{http.MethodPost, "/redrive", `{"seqs":[2,7]}`, `{"redriven":1}`},
	} {
		if got := n.OK(c.method, "/v1/consumers/c/dead-letters"+c.path, c.body).Raw; strings.TrimSpace(got) != c.answer {
			t.Errorf("%+v got %s", c, got)
		}
	}
	worker := n.Worker("c", nil)
	if f := consumed(t, worker, 1, 1); f.Seq != 7 || f.MessageID != letters[6].MessageID {
		t.Errorf("got %s, want %+v", f, letters[6])
	}
	n.OK(http.MethodPost, "/v1/consumers/c/dead-letters/redrive", nil)
	for range total - 3 {
		worker.Send(verdict("ack", consumed(t, worker, 1, 1), nil))
	}
	n.AwaitCounts("c", counts{InFlight: 1, Acked: total - 3})

	n.AwaitCounts("other", counts{DeadLetters: total})
	n.OK(http.MethodDelete, "/v1/consumers/other/dead-letters", nil)
	if got := n.Get("/v1/consumers/other").Raw; !strings.Contains(got, `"dead_letters":0,"acked":0,"dropped":0,"cancelled":0,"bytes":0`) {
		t.Errorf("after the purge: %s", got)
	}
}

func TestMarkLeavesLettersThatDiedAfterIt(t *testing.T) {
	t.Parallel()
	const path = "/v1/consumers/c/dead-letters"
	n := startNode(t)
	mark := func() string {
		var shown struct{ Mark string }
		if err := json.Unmarshal([]byte(n.Get("/v1/consumers/c").Raw), &shown); err != nil {
			t.Fatal(err)
		}
		return shown.Mark
	}
	want := func(method, path string, body obj, answer string) {
		t.Helper()
		if got := n.Do(method, path, body).Raw; !strings.Contains(got, answer) {
			t.Fatalf("%s %v got %s, want %s", method, body, got, answer)
		}
	}
	n.Define("c", "/a", nil)
	n.Batch(obj{"subject": "/a", "data": 1}, obj{"subject": "/a", "data": 2}, obj{"subject": "/a", "data": 3})
	worker := n.Worker("c", obj{"max_in_flight": 3})
	first := consumed(t, worker, 1, 1)
	second, third := consumed(t, worker, 2, 1), consumed(t, worker, 3, 1)
	worker.Send(verdict("reject", second, nil))
	worker.Send(verdict("reject", third, nil))
	n.AwaitCounts("c", counts{InFlight: 1, DeadLetters: 2})
	counted := mark()

	worker.Send(verdict("reject", first, obj{"error": "a lower seq"}))
	want(http.MethodPost, path+"/redrive", obj{"seqs": []int{2}, "mark": counted}, `{"redriven":1}`)
	worker.Send(verdict("reject", consumed(t, worker, 2, 1), obj{"error": "once more"}))
	n.AwaitCounts("c", counts{DeadLetters: 3})
	want(http.MethodDelete, path, obj{"mark": nil}, `{"purged":0}`)
	want(http.MethodDelete, path, obj{"mark": counted, "seqs": nil}, `{"purged":0}`)
	want(http.MethodDelete, path, obj{"mark": ""}, "is not a mark")
	want(http.MethodDelete, path, obj{"mark": counted + "x"}, "is not a mark")
	want(http.MethodDelete, path, obj{"mark": counted, "seqs": []int{1, 2}}, `{"purged":0}`)
	want(http.MethodDelete, path, obj{"mark": counted}, `{"purged":1}`)
	want(http.MethodPost, path+"/redrive", obj{"mark": counted}, `{"redriven":0}`)
	n.wantDeadLetters("c", "1 rejected after 1: a lower seq", "2 rejected after 1: once more")

	n.restart()
	want(http.MethodDelete, path, obj{"mark": counted}, `"conflict"`)
	counted = mark()
	want(http.MethodDelete, path, obj{"mark": counted}, `{"purged":2}`)

	n.OK(http.MethodDelete, "/v1/consumers/c", nil)
	n.Define("c", "/a", nil)
	want(http.MethodDelete, path, obj{"mark": counted}, `"conflict"`)
}

func TestLateAckTakesBackADeadLetter(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"max_attempts": 1, "backoff": noBackoff})
	n.Publish("/a", 1)
	worker := n.Worker("c", nil)
	delivery := consumed(t, worker, 1, 1)
	worker.Cut()
	n.AwaitCounts("c", counts{DeadLetters: 1})
	if answer := n.confirm("ack", delivery, obj{"publish": []obj{{"subject": "/b", "data": 2}}}); answer.Duplicate || len(answer.Results) != 1 {
		t.Errorf("got %s", answer)
	}
	n.AwaitCounts("c", counts{Acked: 1})
	n.wantDeadLetters("c")
}

func TestRetentionNeverTakesWhatIsUnsettled(t *testing.T) {
	t.Parallel()
	n := startNode(t, withRules(config.Rule{Match: "/a/counted", MaxMessages: 2}))
	n.Define("c", "/a/*", obj{"backoff": noBackoff})
	worker := n.Worker("c", obj{"max_in_flight": 2})
	publish := func(from, to int) {
		for i := from; i < to; i++ {
			n.Publish([]string{"/a/counted", "/a/counted", "/a/free"}[i%3], i)
		}
	}
	publish(0, 20)
	n.AwaitCounts("c", counts{Pending: 18, InFlight: 2})
	n.config.History.MaxBytes = 200
	n.restart()
	publish(20, 30)
	testkit.Eventually(t, "history is trimmed", func() bool { return len(n.History("/**")) < 6 })

	worker.Cut()
	worker = n.Worker("c", obj{"max_in_flight": 7})
	for i := range 30 {
		worker.Send(verdict("ack", consumed(t, worker, i, 1+max(0, min(1, 2-i))), nil))
	}
	n.AwaitCounts("c", counts{Acked: 30})
	if got := n.Get("/v1/consumers/c").Raw; !strings.Contains(got, `"bytes":0`) {
		t.Errorf("bytes are left: %s", got)
	}
}
