package server

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

var startC = &pb.ConsumeRequest{Request: &pb.ConsumeRequest_Start{Start: &pb.Start{Consumer: "c"}}}

// follow subscribes, and reads through synced.
func follow(t *testing.T, client pb.TidegateClient, pattern string) *connect.ServerStreamForClient[pb.Event] {
	t.Helper()
	events := testkit.Must(client.Subscribe(t.Context(), &pb.SubscribeRequest{Subjects: []string{pattern}}))
	t.Cleanup(func() { _ = events.Close() })
	nextEvent(t, events, func(e *pb.Event) bool { return e.GetSynced() != nil })
	return events
}

func nextEvent(t *testing.T, events *connect.ServerStreamForClient[pb.Event], wanted func(*pb.Event) bool) *pb.Event {
	t.Helper()
	for events.Receive() {
		if wanted(events.Msg()) {
			return events.Msg()
		}
	}
	t.Fatalf("the stream has ended: %v", events.Err())
	return nil
}

func isMessage(e *pb.Event) bool { return e.GetMessage() != nil }

func TestPublishStreamAnswersInOrderUpToTheFirstFailure(t *testing.T) {
	const good = 500
	n := startNode(t)
	n.Define("full", "/full", obj{"max_bytes": 1})
	for reason, last := range map[string]*pb.Draft{"": nil, "bad_request": draft("/a", "{"), "bad_subject": draft("/*", "1"), "storage_full": draft("/full", "1")} {
		both, head := testkit.Must(n.GRPC().PublishStream(t.Context())), n.Publish("/a", 0)
		for i := range good {
			testkit.Must(0, both.Send(batch(draft("/a", fmt.Sprint(i)))))
		}
		if last != nil {
			_, _ = both.Send(batch(last)), both.Send(batch(draft("/after", "1")))
		}
		_ = both.CloseRequest()
		for i := range uint64(good) {
			if got := testkit.Must(both.Receive()).Results; got[0].Seq != head+i+1 {
				t.Fatalf("answer %d is %v", i, got)
			}
		}
		if _, err := both.Receive(); testkit.StatusOf(err).Info.GetReason() != reason || last == nil && !errors.Is(err, io.EOF) {
			t.Errorf("it ends with %v, want %q", err, reason)
		}
	}
}

func TestGRPCWorkerGivesEachVerdict(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", obj{"backoff": anHour})
	n.Batch(counting("/a", 4)...)
	client := n.GRPC()
	both := testkit.Must(client.Consume(t.Context()))
	testkit.Must(0, both.Send(startC))
	if started := testkit.Must(both.Receive()).GetStarted(); started.GetAckTimeoutMs() != 30_000 {
		t.Fatalf("got %v", started)
	}
	var receipts []string
	for range 4 {
		receipts = append(receipts, testkit.Must(both.Receive()).GetDelivery().GetReceipt())
	}
	requests := []*pb.ConsumeRequest{
		{Request: &pb.ConsumeRequest_Ack{Ack: &pb.Ack{Receipt: "made up"}}},
		{Request: &pb.ConsumeRequest_Ack{Ack: &pb.Ack{Receipt: receipts[0], Reply: "{"}}},
		{Request: &pb.ConsumeRequest_Extend{Extend: &pb.Extend{Receipt: receipts[0]}}},
		{Request: &pb.ConsumeRequest_Ack{Ack: &pb.Ack{Receipt: receipts[0], Reply: "[1, 2]", Publish: []*pb.Draft{draft("/b", "1")}}}},
		{Request: &pb.ConsumeRequest_Nack{Nack: &pb.Nack{Receipt: receipts[1], Error: `"busy"`}}},
		{Request: &pb.ConsumeRequest_Reject{Reject: &pb.Reject{Receipt: receipts[2], Error: "no"}}},
		{Request: &pb.ConsumeRequest_Postpone{Postpone: &pb.Postpone{Receipt: receipts[3], DelayMs: 3_600_000}}},
	}
	for i, r := range requests {
		r.Ref = uint64(i + 1)
		testkit.Must(0, both.Send(r))
	}
	testkit.Must(0, both.CloseRequest())
	for i, r := range requests {
		answer := testkit.Must(both.Receive())
		if failed := answer.GetFailed(); (failed != nil) != (i < 2) || failed.GetRef()+answer.GetSettled().GetRef() != r.Ref || answer.GetSettled().GetDuplicate() {
			t.Errorf("%v got %v", r, answer)
		}
	}
	if _, err := both.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("it ends with %v", err)
	}

	n.AwaitCounts("c", counts{Pending: 2, Acked: 1, DeadLetters: 1})
	n.wantReport(2, `c pending 1 "busy"`)
	report := testkit.Must(client.Report(t.Context(), &pb.ReportRequest{Seq: 1, State: pb.Outcome_OUTCOME_ACKED}))
	if report.Counts.Acked != 1 || report.Deliveries[0].Reply != "[1,2]" || len(n.History("/b")) != 1 {
		t.Errorf("got %v", report)
	}
}

func TestGRPCStreamEndsWithTheCursorToResumeFrom(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	reader := grant.Grant{Subscribe: subject.Set{"/a"}}
	for _, c := range []struct {
		end    func()
		life   time.Duration
		code   connect.Code
		reason string
	}{
		{func() {}, 3 * time.Second, connect.CodeUnauthenticated, "token_expired"},
		{n.restart, time.Hour, connect.CodeUnavailable, "unavailable"},
		{func() { n.OK(http.MethodPost, "/v1/admin/revocations", obj{"user": "u"}) }, time.Hour, connect.CodeUnauthenticated, "token_expired"},
	} {
		events := follow(t, n.As(token(t, "u", reader, c.life)).GRPC(), "/a")
		n.Batch(obj{"subject": "/a", "data": 1}, obj{"subject": "/a", "data": 2, "qos": "standard"})
		cursor := nextEvent(t, events, isMessage).Cursor
		if standard := nextEvent(t, events, isMessage); standard.Cursor != cursor || cursor == "" {
			t.Errorf("after the cursor %q came %v", cursor, standard)
		}
		c.end()
		for events.Receive() {
			cursor = events.Msg().Cursor
		}
		if s := wantStatus(t, events.Err(), c.code, c.reason, "resume from the last cursor"); s.Info.GetMetadata()["cursor"] != cursor {
			t.Errorf("got %v, want the cursor %s", s.Info, cursor)
		}
		n.Publish("/a", 3)
		testkit.WantOutline(t, n.visit("/a", obj{"cursor": cursor})[:2], "subscribed", "recovered /a 3")
	}
}

func TestGRPCStreamsOutliveTheTimeoutsOfRequests(t *testing.T) {
	t.Parallel()
	const timeout = 150 * time.Millisecond
	n := startNode(t, func(c *config.Config) { c.Limits.BodyTimeout = timeout })
	n.Define("c", "/a", nil)
	client := n.GRPC()
	events, publisher, worker := follow(t, client, "/a"), testkit.Must(client.PublishStream(t.Context())), testkit.Must(client.Consume(t.Context()))
	testkit.Must(0, worker.Send(startC))
	testkit.Must(worker.Receive())
	for range 2 {
		testkit.Must(0, publisher.Send(batch(draft("/a", `"`+strings.Repeat("x", 20<<10)+`"`))))
		testkit.Must(publisher.Receive())
		nextEvent(t, events, isMessage)
		receipt := testkit.Must(worker.Receive()).GetDelivery().GetReceipt()
		time.Sleep(3 * timeout)
		testkit.Must(0, worker.Send(&pb.ConsumeRequest{Request: &pb.ConsumeRequest_Ack{Ack: &pb.Ack{Receipt: receipt}}}))
	}
	n.AwaitCounts("c", counts{Acked: 2})
	testkit.Must(0, errors.Join(publisher.CloseRequest(), worker.CloseRequest()))
}

func TestSlowGRPCReaderIsKeptAndCatchesUp(t *testing.T) {
	const total = 300
	n := startNode(t, withTail(64*config.KiB), func(c *config.Config) { c.Heartbeat = time.Second })
	events := follow(t, n.GRPC(), "/a")
	for range total {
		n.Publish("/a", strings.Repeat("x", 10<<10))
	}
	behind := false
	for seq := range uint64(total) {
		e := nextEvent(t, events, func(e *pb.Event) bool { behind = behind || e.GetBehind() != nil; return isMessage(e) })
		if e.GetMessage().Seq != seq+1 {
			t.Fatalf("after %d came %d", seq, e.GetMessage().Seq)
		}
	}
	if !behind {
		t.Error("it was never behind")
	}
}

func TestVanishedGRPCPeerIsNoticed(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Heartbeat = 300 * time.Millisecond })
	n.Define("c", "/a", nil)
	relay := testkit.NewRelay(t, n.server.Addr().String())
	api := n.API
	api.URL = "http://" + relay.Addr()
	worker := testkit.Must(api.GRPC().Consume(t.Context()))
	defer func() { _ = worker.CloseRequest() }()
	testkit.Must(0, worker.Send(startC))
	testkit.Must(worker.Receive())
	if listed := n.Get("/v1/admin/connections").Raw; !strings.Contains(listed, `"transport":"grpc"`) {
		t.Errorf("the connections are %s", listed)
	}
	relay.Freeze(true)
	testkit.Eventually(t, "its worker is gone", func() bool { return n.Workers("c") == 0 })
}
