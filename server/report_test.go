package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func (n *node) wantReport(seq uint64, want ...string) {
	n.t.Helper()
	if got := n.Report(seq, "").Lines(); !slices.Equal(got, want) {
		n.t.Errorf("the report of %d:\n got %q\nwant %q", seq, got, want)
	}
}

func TestReportSaysWhatEachConsumerHasDone(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for _, name := range []string{"absent", "acks", "deleted", "holds", "leaves", "nacks", "rejects"} {
		n.Define(name, "/a", obj{"backoff": anHour})
	}
	n.Define("impatient", "/a", obj{"max_age": "1ms"})
	n.Define("unrelated", "/b", nil)
	n.Publish("/a", 1)
	n.Define("later", "/a", nil)
	n.Define("oldest", "/a", obj{"start": "oldest"})
	for name, more := range map[string]obj{"acks": {"reply": obj{"at": 7}}, "nacks": {"error": "busy"}, "rejects": {"error": "no"}} {
		n.confirm(strings.TrimSuffix(name, "s"), consumed(t, n.Worker(name, nil), 1, 1), more)
	}
	consumed(t, n.Worker("holds", nil), 1, 1)
	n.OK(http.MethodPut, "/v1/consumers/leaves", obj{"subjects": []string{"/b"}})
	n.OK(http.MethodDelete, "/v1/consumers/deleted", nil)
	n.OK(http.MethodDelete, "/v1/consumers/rejects/dead-letters", nil)

	want := []string{"absent pending 0", `acks acked 1 {"at":7}`, "holds pending 1 in flight", "impatient dropped 0",
		"leaves pending 0", "nacks pending 1 busy", "oldest pending 0", "rejects dead 1 no"}
	n.wantReport(1, want...)
	n.config.History.MaxBytes = 1
	n.restart()
	want[2] = "holds pending 1 the worker went away"
	n.wantReport(1, want...)

	first := n.Report(1, "state=pending&limit=3")
	rest := n.Report(1, "state=pending&limit=3&page="+*first.NextPage)
	if got := append(first.Lines(), rest.Lines()...); len(got) != 5 || rest.NextPage != nil || rest.Counts != (testkit.ReportCounts{Pending: 5, Acked: 1, Dead: 1, Dropped: 1}) {
		t.Errorf("got %q with %+v", got, rest.Counts)
	}
}

func TestReportOfAnAbsentConsumerFollowsCancellingExpiryAndDelay(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/*", nil)
	soon := time.Now().Add(300 * time.Millisecond).UnixMilli()
	n.Batch(obj{"subject": "/a", "data": 1}, obj{"subject": "/b", "data": 2, "expires_at": soon}, obj{"subject": "/c", "data": 3, "deliver_at": soon},
		obj{"subject": "/d/none", "data": 4, "supersedes": []string{"/a"}})
	n.Report(2, "wait_ms=20000")
	n.OK(http.MethodPost, "/v1/publish/d/none?supersedes=/b", 0)
	for range 2 { // before the consumer has acted on them, and after
		n.wantReport(1, "c cancelled 0")
		n.wantReport(2, "c dead 0")
		n.wantReport(3, "c pending 0")
		n.wantReport(4)
		n.AwaitCounts("c", counts{Pending: 1, DeadLetters: 1, Cancelled: 1})
	}
}

func TestReportCanBeAwaitedAndFollowed(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", nil)
	n.Define("d", "/a", nil)
	n.Publish("/a", 1)
	one, two := consumed(t, n.Worker("c", nil), 1, 1), consumed(t, n.Worker("d", nil), 1, 1)
	before := n.Report(1, "wait_ms=10")

	changed, done := make(chan testkit.Report), make(chan testkit.Report)
	go func() { changed <- n.Report(1, "wait_ms=25000&version="+before.Version) }()
	go func() { done <- n.Report(1, "wait_ms=25000") }()
	n.confirm("ack", one, nil)
	if got := (<-changed).Counts; got.Acked != 1 {
		t.Errorf("the change is %+v", got)
	}
	n.confirm("ack", two, nil)
	if got := (<-done).Counts; got.Acked != 2 {
		t.Errorf("the end is %+v", got)
	}
}

func TestReportHasAnotherVersionWhenOnlyARowChanges(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"backoff": anHour})
	n.Publish("/a", 1)
	held := consumed(t, n.Worker("c", nil), 1, 1)
	before := n.Report(1, "")
	n.confirm("nack", held, nil)
	if after := n.Report(1, ""); after.Version == before.Version || after.Version != n.Report(1, "").Version {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestReplyIsShownAsItWasSentOrRefused(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", nil)
	worker := n.Worker("c", nil)
	for i, reply := range []string{`{"a":1,"a":2}`, `"\ud800<b>"`, "123456789012345678901234567890.0", strings.Repeat("[", 512) + strings.Repeat("]", 512)} {
		n.Publish("/a", i)
		f := consumed(t, worker, i, 1)
		if answer := n.confirm("ack", f, obj{"reply": strings.Repeat("x", 1024)}); answer.Code != "too_large" {
			t.Errorf("got %s", answer)
		}
		worker.Send(fmt.Sprintf(`{"op":"ack","ref":1,"receipt":%q,"reply": %s}`, f.Receipt, reply))
		worker.Expect("ok")
		n.wantReport(f.Seq, "c acked 1 "+reply)
	}
}

func TestReportNeedsAPublishGrantAndIsGoneAfterItsTime(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Define("c", "/secret", nil)
	n.Publish("/secret", 1)
	n.As(token(t, "u", grant.Grant{Publish: subject.Set{"/*"}}, time.Hour)).Report(1, "")
	refusal := n.As(token(t, "u", grant.Grant{Subscribe: subject.Set{"/**"}, Consume: []string{"c"}}, time.Hour)).Do(http.MethodGet, "/v1/deliveries/1", nil)
	if wantRefusal(t, refusal, 403, "forbidden", "permissions.publish"); strings.Contains(refusal.Raw, "secret") {
		t.Errorf("got %s", refusal.Raw)
	}
	wantRefusal(t, n.Do(http.MethodGet, "/v1/deliveries/2", nil), 404, "not_found", "seq")
	wantRefusal(t, n.Do(http.MethodGet, "/v1/deliveries/x", nil), 400, "bad_request", "seq")

	for i, limit := range []func(*config.History){
		func(h *config.History) { h.ReportAge = time.Millisecond },
		func(h *config.History) { h.ReportAge, h.ReportBytes = time.Hour, 1 },
	} {
		limit(&n.config.History)
		n.restart()
		path := fmt.Sprint("/v1/deliveries/", n.Batch(obj{"subject": "/secret", "data": 1})[0].Seq)
		testkit.Eventually(t, "the report is gone", func() bool { return n.Do(http.MethodGet, path, nil).Status != 200 })
		wantRefusal(t, n.Do(http.MethodGet, path, nil), 410, "report_gone", "history.report_age")
		n.AwaitCounts("c", counts{Pending: 2 + i})
	}
}
