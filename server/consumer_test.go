package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/testkit"
)

type counts = testkit.Counts

var (
	verdict   = testkit.Verdict
	noBackoff = obj{"initial_ms": 0}
	anHour    = obj{"initial_ms": 3_600_000}
)

// consumed returns the next frame, which must be the given attempt at the message with that data.
func consumed(t *testing.T, worker *testkit.Socket, data any, attempt int) testkit.Frame {
	t.Helper()
	f := worker.Next()
	if f.Type != "consumed" || string(f.Data) != fmt.Sprint(data) || f.Attempt != attempt {
		t.Fatalf("got %s, want attempt %d at %v", f, attempt, data)
	}
	return f
}

// confirm sends a verdict on a connection of its own, and returns the answer.
func (n *node) confirm(op string, delivery testkit.Frame, more obj) testkit.Frame {
	n.t.Helper()
	s, frame := n.Dial(), verdict(op, delivery, more)
	defer s.Cut()
	frame["ref"] = 1
	s.Send(frame)
	return s.Next()
}

func TestMessageStaysInFlightUntilAcknowledged(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Publish("/orders/a", 0)
	n.Define("billing", "/orders/*", nil)
	n.Define("all", "/orders/*", obj{"start": "oldest"})
	n.Batch(obj{"subject": "/orders/a", "data": 1}, obj{"subject": "/other", "data": 2}, obj{"subject": "/orders/a", "data": 3, "qos": "standard"})
	n.AwaitCounts("billing", counts{Pending: 1})
	n.AwaitCounts("all", counts{Pending: 2})

	worker := n.Worker("billing", nil)
	first := consumed(t, worker, 1, 1)
	if first.Seq != 2 || first.MessageID == "" || first.Cursor != "" {
		t.Errorf("got %s", first)
	}
	n.AwaitCounts("billing", counts{InFlight: 1})
	for _, duplicate := range []bool{false, true} {
		worker.Send(verdict("ack", first, obj{"ref": 8}))
		if ok := worker.Expect("ok"); ok.Ref != 8 || ok.Duplicate != duplicate {
			t.Errorf("got %s, want duplicate %v", ok, duplicate)
		}
	}
	n.restart()
	n.AwaitCounts("billing", counts{Acked: 1})
	consumed(t, n.Worker("all", nil), 0, 1)
}

func TestEachWayOfFailingBringsAMessageBack(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"backoff": obj{"initial_ms": 40}})
	n.Publish("/a", 1)

	worker := n.Worker("c", nil)
	first, failed := consumed(t, worker, 1, 1), time.Now()
	worker.Send(verdict("nack", first, nil))
	consumed(t, worker, 1, 2)
	if waited := time.Since(failed); waited < 29*time.Millisecond {
		t.Errorf("it came back after %s, before its backoff was over", waited)
	}
	n.Define("c", "/a", obj{"backoff": noBackoff, "ack_timeout_ms": 20, "max_attempts": 1000})
	worker.Cut()

	worker = n.Worker("c", nil)
	consumed(t, worker, 1, 3)
	if again := consumed(t, worker, 1, 4); again.MessageID != first.MessageID || again.Receipt == first.Receipt {
		t.Errorf("first %s, then %s", first, again)
	}
}

func TestFullWindowNeverBlocksRedelivery(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewCrashableMem())
	n.Define("c", "/a", obj{"max_in_flight": 5, "backoff": noBackoff, "ack_timeout_ms": 3_600_000})
	for i := range 7 {
		n.Publish("/a", i)
	}
	worker := n.Worker("c", nil)
	for i := range 5 {
		consumed(t, worker, i, 1)
	}
	n.AwaitCounts("c", counts{Pending: 2, InFlight: 5})

	n.disk = n.disk.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
	n.restart()
	worker = n.Worker("c", nil)
	for i := range 5 {
		worker.Send(verdict("ack", consumed(t, worker, i, 2), nil))
	}
}

func TestWaitingForABackoffTakesNoRoomInTheWindow(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"max_in_flight": 1, "backoff": anHour})
	n.Batch(obj{"subject": "/a", "data": 1}, obj{"subject": "/a", "data": 2})
	worker := n.Worker("c", nil)
	worker.Send(verdict("nack", consumed(t, worker, 1, 1), nil))
	consumed(t, worker, 2, 1)
}

func TestStaleReceiptDoesNothingUnlessItAcknowledges(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"backoff": noBackoff})
	n.Publish("/a", 1)
	worker := n.Worker("c", nil)
	stale := consumed(t, worker, 1, 1)
	worker.Send(verdict("nack", stale, nil))
	current := consumed(t, worker, 1, 2)

	for _, op := range []string{"nack", "reject", "extend"} {
		if answer := n.confirm(op, stale, nil); !answer.Duplicate {
			t.Errorf("a stale %s got %s", op, answer)
		}
	}
	n.AwaitCounts("c", counts{InFlight: 1})
	if late, second := n.confirm("ack", stale, nil), n.confirm("ack", current, nil); late.Duplicate || !second.Duplicate {
		t.Errorf("the late ack got %s, and the one after it %s", late, second)
	}
	n.AwaitCounts("c", counts{Acked: 1})
}

func TestExtendRestartsTheTimeout(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"ack_timeout_ms": 3_600_000, "backoff": noBackoff})
	n.Publish("/a", 1)
	worker := n.Worker("c", nil)
	first := consumed(t, worker, 1, 1)
	n.Define("c", "/a", obj{"ack_timeout_ms": 1, "backoff": noBackoff})
	n.AwaitCounts("c", counts{InFlight: 1})
	worker.Send(verdict("extend", first, nil))
	consumed(t, worker, 1, 2)
}

func TestAckAndPublishTakeEffectTogetherAndOnce(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/in", nil)
	n.Batch(obj{"subject": "/in", "data": 1}, obj{"subject": "/out", "data": 0, "idempotency_key": "used"})
	delivery := consumed(t, n.Worker("c", nil), 1, 1)

	for code, bad := range map[string]obj{
		"idempotency_conflict": {"subject": "/out", "data": 9, "idempotency_key": "used"},
		"expired":              {"subject": "/out", "data": 9, "expires_at": 1},
		"bad_subject":          {"subject": "/out/*", "data": 9},
	} {
		if answer := n.confirm("ack", delivery, obj{"publish": []obj{{"subject": "/out", "data": 8}, bad}}); answer.Code != code || answer.ID != 0 {
			t.Errorf("got %s, want %s", answer, code)
		}
	}
	n.AwaitCounts("c", counts{InFlight: 1})

	output := obj{"publish": []obj{{"subject": "/out", "data": 2}}}
	first, again := n.confirm("ack", delivery, output), n.confirm("ack", delivery, output)
	if first.Duplicate || len(first.Results) != 1 || !again.Duplicate || len(again.Results) != 0 || len(n.History("/out")) != 2 {
		t.Errorf("got %s, then %s; history has %v", first, again, n.History("/out"))
	}
}

func TestOrderedHoldsBackOnlyTheSameSubject(t *testing.T) {
	t.Parallel()
	const backlog = 3000 // more than one claim reads
	n := startNode(t)
	n.Define("c", "/*", obj{"ordered": true, "backoff": noBackoff, "max_in_flight": 2, "ack_timeout_ms": 600_000})
	batch := make([]obj, backlog)
	for i := range batch {
		batch[i] = obj{"subject": "/busy", "data": i}
	}
	n.Batch(append(batch, obj{"subject": "/quiet", "data": -1})...)

	worker := n.Worker("c", nil)
	busy := consumed(t, worker, 0, 1)
	worker.Send(verdict("ack", consumed(t, worker, -1, 1), nil))
	worker.Send(verdict("nack", busy, nil))
	consumed(t, worker, 0, 2)

	n.restart()
	worker = n.Worker("c", nil)
	worker.Send(verdict("reject", consumed(t, worker, 0, 3), nil))
	worker.Send(verdict("ack", consumed(t, worker, 1, 1), nil))
	consumed(t, worker, 2, 1)

	n.OK(http.MethodPost, "/v1/consumers/c/dead-letters/redrive", nil)
	consumed(t, worker, 0, 1) // beside the one in flight
}

func TestWorkersShareAConsumer(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", nil)
	one, two := n.Worker("c", obj{"max_in_flight": 1}), n.Worker("c", obj{"max_in_flight": 2})
	n.Batch(slices.Repeat([]obj{{"subject": "/a", "data": 1}}, 4)...)
	seqs := []uint64{one.Next().Seq, two.Next().Seq, two.Next().Seq}
	if slices.Sort(seqs); !slices.Equal(seqs, []uint64{1, 2, 3}) {
		t.Errorf("they got %v", seqs)
	}
	n.AwaitCounts("c", counts{Pending: 1, InFlight: 3})
}

func TestNewConnectionReplacesTheOldOneOfAnExclusiveConsumer(t *testing.T) {
	n := startNode(t)
	n.Define("van", "/commands", obj{"exclusive": true, "backoff": anHour})
	n.Publish("/commands", 1)
	old := n.Worker("van", nil)
	consumed(t, old, 1, 1)

	fresh := n.Worker("van", nil)
	consumed(t, fresh, 1, 2)
	if f := old.Next(); f.Code != "replaced" || f.ID != 1 || f.Retry {
		t.Fatalf("the old one got %s", f)
	}
	n.Publish("/commands", 2)
	consumed(t, fresh, 2, 1)

	old.Send(obj{"op": "consume", "id": 1, "consumer": "van"}) // its id is free again
	old.Expect("subscribed")
	consumed(t, old, 1, 3)
}

func TestStuckWorkerIsHandedNoMoreAndItsUnsentMessagesCostNoAttempt(t *testing.T) {
	const total = 60
	n := startNode(t)
	n.Define("c", "/a", obj{"backoff": noBackoff})
	stuck := n.Worker("c", nil)
	for range total {
		n.Publish("/a", strings.Repeat("x", 100<<10))
	}
	testkit.Eventually(t, "some are in flight", func() bool { return n.Counts("c").InFlight > 0 })
	stuck.Cut()

	worker, repeated := n.Worker("c", nil), 0
	for range total {
		f := worker.Next()
		repeated += f.Attempt - 1
		worker.Send(verdict("ack", f, nil))
	}
	if repeated == 0 || repeated > 8 {
		t.Errorf("%d of %d messages lost an attempt, want only those that the socket took", repeated, total)
	}
}

func TestConsumeGrantCoversItsConsumerAndNoMore(t *testing.T) {
	n := startNode(t)
	n.Define("mine", "/a", nil)
	n.Define("theirs", "/a", nil)
	n.Publish("/a", 1)
	theirs := consumed(t, n.Worker("theirs", nil), 1, 1)

	narrow := n.As(token(t, "w", grant.Grant{Consume: []string{"mine", "absent"}}, time.Hour))
	worker := narrow.Worker("mine", nil)
	mine := consumed(t, worker, 1, 1)
	for _, c := range []struct {
		frame obj
		code  string
	}{
		{obj{"op": "consume", "id": 2, "consumer": "theirs"}, "forbidden"},
		{obj{"op": "consume", "id": 2, "consumer": "unknown"}, "forbidden"},
		{obj{"op": "consume", "id": 2, "consumer": "absent"}, "not_found"},
		{obj{"op": "subscribe", "id": 2, "subject": "/a"}, "forbidden"},
		{verdict("ack", theirs, nil), "forbidden"},
		{verdict("ack", mine, obj{"publish": []obj{{"subject": "/a", "data": 1}}}), "forbidden"},
		{verdict("ack", testkit.Frame{ID: 1, Receipt: "made up"}, nil), "bad_request"},
	} {
		worker.Send(c.frame)
		if f := worker.Next(); f.Code != c.code || f.ID == 1 {
			t.Errorf("%v got %s, want %s", c.frame, f, c.code)
		}
	}
	for _, route := range []string{"GET ", "PUT /mine", "GET /mine", "DELETE /mine", "GET /mine/dead-letters", "DELETE /mine/dead-letters", "POST /mine/dead-letters/redrive"} {
		method, path, _ := strings.Cut(route, " ")
		wantRefusal(t, narrow.Do(method, "/v1/consumers"+path, nil), 403, "forbidden", "admin")
	}

	worker.Send(obj{"op": "refresh", "token": token(t, "w", grant.Grant{}, time.Hour)})
	testkit.WantOutline(t, []testkit.Frame{worker.Next(), worker.Next()}, "refreshed", "error forbidden")
	n.AwaitCounts("mine", counts{Pending: 1})
	n.AwaitCounts("theirs", counts{InFlight: 1})
}

func TestRestoredStoreReusesNoMessageIDAndTakesNoStrangeReceipt(t *testing.T) {
	t.Parallel()
	n := startNodeOn(t, vfs.NewCrashableMem())
	n.Define("c", "/a", nil)
	backup := n.disk.(*vfs.MemFS).CrashClone(vfs.CrashCloneCfg{})
	n.Publish("/a", 1)
	before := consumed(t, n.Worker("c", nil), 1, 1)

	n.disk = backup
	n.restart()
	n.Publish("/a", 2)
	after := consumed(t, n.Worker("c", nil), 2, 1)
	if answer := n.confirm("ack", before, nil); after.Seq != before.Seq || after.MessageID == before.MessageID || answer.Code != "not_found" {
		t.Errorf("before %s, after %s; the old receipt got %s", before, after, answer)
	}
}

func TestMessagesThatASlowSocketNeverTookDoNotTimeOut(t *testing.T) {
	const total = 9 // one claim, of which the socket takes two or three
	n := startNode(t)
	n.Define("c", "/a", obj{"ack_timeout_ms": 2000, "backoff": anHour})
	n.Batch(slices.Repeat([]obj{{"subject": "/a", "data": strings.Repeat("x", 100<<10)}}, total)...)
	n.Worker("c", nil)
	timedOut := func(p testkit.Pending) bool { return p.State == "waiting" }
	testkit.Eventually(t, "they have timed out", func() bool { return slices.ContainsFunc(n.Pending("c"), timedOut) && n.Counts("c").InFlight == 0 })
	if pending := n.Pending("c"); len(slices.DeleteFunc(pending, timedOut)) < total/2 {
		t.Errorf("the consumer has %+v", n.Pending("c"))
	}
}

func TestPausedWorkerGetsNoMoreAndItsStopCostsNoAttempt(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", nil)
	n.Batch(obj{"subject": "/a", "data": 1}, obj{"subject": "/a", "data": 2})
	worker := n.Worker("c", obj{"max_in_flight": 1})
	first := consumed(t, worker, 1, 1)
	worker.Send(obj{"op": "pause", "id": 1})
	worker.Send(verdict("ack", first, obj{"ref": 1}))
	testkit.WantOutline(t, worker.Until("ok"), "paused", "ok")
	consumed(t, n.Worker("c", nil), 2, 1)
}
