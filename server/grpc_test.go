package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func draft(name, json string) *pb.Draft {
	return &pb.Draft{Subject: name, Data: &pb.Draft_Json{Json: json}}
}

func batch(drafts ...*pb.Draft) *pb.PublishRequest {
	return &pb.PublishRequest{Messages: drafts}
}

// wantStatus checks gRPC's code, ours, and a part of the remedy.
func wantStatus(t *testing.T, err error, code connect.Code, reason, says string) testkit.Status {
	t.Helper()
	s := testkit.StatusOf(err)
	if err == nil || s.Code != code || s.Info.GetReason() != reason || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v with %v, want %s, %q and %q", err, s.Info, code, reason, says)
	}
	return s
}

func TestGRPCCarriesEveryFieldOfAMessage(t *testing.T) {
	const text = `{"b":1.50,"a":123456789012345678901234567890,"b":"\ud800é"}`
	n := startNode(t)
	client := n.GRPC(connect.WithSendGzip())
	full := draft(`a/"é"`, " "+text+"\n")
	full.ReplyTo, full.ExpiresAt, full.Retained, full.IdempotencyKey = `/$inbox/root/"x"`, year2200, new(false), "k"
	request := batch(full, &pb.Draft{Subject: "/b", Data: &pb.Draft_Bytes{}}, &pb.Draft{Subject: "/c", Data: &pb.Draft_Deleted{Deleted: true}}, full,
		&pb.Draft{Subject: "/d", Data: &pb.Draft_Bytes{Bytes: []byte{0, 255}}, Qos: pb.Qos_QOS_STANDARD})
	results := testkit.Must(client.Publish(t.Context(), request)).Results
	if results[0].Subject != `/a/"é"` || !results[3].Duplicate || results[3].Seq != 1 || results[4].Qos != pb.Qos_QOS_STANDARD {
		t.Errorf("got %v", results)
	}

	got := testkit.Must(client.History(t.Context(), &pb.HistoryRequest{Subjects: []string{"/**"}})).Messages
	got = append(got, testkit.Must(client.Snapshot(t.Context(), &pb.SnapshotRequest{Subjects: []string{"/d", "/c"}})).Messages...)
	want := []*pb.Message{
		{Subject: `/a/"é"`, Data: &pb.Message_Json{Json: text}, Qos: pb.Qos_QOS_GUARANTEED, Seq: 1, ReplyTo: full.ReplyTo, ExpiresAt: year2200},
		{Subject: "/b", Data: &pb.Message_Bytes{}, Qos: pb.Qos_QOS_GUARANTEED, Seq: 2, Retained: true},
		{Subject: "/c", Data: &pb.Message_Deleted{Deleted: true}, Qos: pb.Qos_QOS_GUARANTEED, Seq: 3, Retained: true},
		{Subject: "/d", Data: &pb.Message_Bytes{Bytes: []byte{0, 255}}, Qos: pb.Qos_QOS_STANDARD, Retained: true},
	}
	if !slices.EqualFunc(got, want, func(a, b *pb.Message) bool { b.Time = a.Time; return a.Time > 0 && proto.Equal(a, b) }) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestGRPCHasEveryOptionOfAPublishAndOfAPage(t *testing.T) {
	n := startNode(t)
	for request, options := range map[proto.Message][]string{
		new(pb.Draft):           n.optionsOf(http.MethodPost, "/v1/publish/a"),
		new(pb.SnapshotRequest): n.optionsOf(http.MethodGet, "/v1/snapshot/a"),
		new(pb.HistoryRequest):  n.optionsOf(http.MethodGet, "/v1/history/a"),
	} {
		for _, option := range options {
			if request.ProtoReflect().Descriptor().Fields().ByName(protoreflect.Name(option)) == nil {
				t.Errorf("%T lacks %q", request, option)
			}
		}
	}
}

func TestGRPCRefusesWithItsOwnCodesAndOurs(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Limits.BatchBytes = config.MiB })
	n.Define("full", "/full", obj{"max_bytes": 1})
	with := func(change func(*pb.Draft)) *pb.PublishRequest {
		d := draft("/a", "1")
		change(d)
		return batch(draft("/a", "1"), d)
	}
	for _, c := range []struct {
		request      *pb.PublishRequest
		code         connect.Code
		reason, says string
	}{
		{batch(), connect.CodeInvalidArgument, "bad_request", "at least one"},
		{batch(&pb.Draft{Subject: "/a"}), connect.CodeInvalidArgument, "bad_request", "no data"},
		{batch(draft("/a", "{")), connect.CodeInvalidArgument, "bad_request", "invalid JSON"},
		{batch(draft("/a", "")), connect.CodeInvalidArgument, "bad_request", "JSON"},
		{batch(draft("/a/*", "1")), connect.CodeInvalidArgument, "bad_subject", "*"},
		{with(func(d *pb.Draft) { d.Qos = 9 }), connect.CodeInvalidArgument, "bad_request", "index 1"},
		{with(func(d *pb.Draft) { d.DelayMs = -1 }), connect.CodeInvalidArgument, "bad_request", "delay_ms"},
		{with(func(d *pb.Draft) { d.DeliverAt = time.Now().Unix() }), connect.CodeInvalidArgument, "bad_request", "seconds"},
		{batch(draft("/full", "1")), connect.CodeResourceExhausted, "storage_full", `"full"`},
		{batch(draft("/a", `"`+strings.Repeat("x", 1<<20)+`"`)), connect.CodeResourceExhausted, "", "larger"},
		{batch(slices.Repeat([]*pb.Draft{{}}, 200_000)...), connect.CodeInvalidArgument, "", "10000 messages"},
	} {
		_, err := n.GRPC().Publish(t.Context(), c.request)
		if s := wantStatus(t, err, c.code, c.reason, c.says); s.Retry != (c.reason == "storage_full") {
			t.Errorf("%v has %+v", err, s)
		}
	}
	_, err := n.GRPC().History(t.Context(), &pb.HistoryRequest{Subjects: []string{"/a"}, Cursor: "x"})
	wantStatus(t, err, connect.CodeOutOfRange, "unknown_cursor", "snapshots")
	if history := n.History("/**"); len(history) > 0 {
		t.Errorf("history has %v", history)
	}
}

// grpcCalls make each call of the service, and return how it ends or its first response fails.
func grpcCalls(t *testing.T, client pb.TidegateClient) map[protoreflect.Name]func() error {
	ctx, all := t.Context(), []string{"/a"}
	second := func(_ any, err error) error { return err }
	return map[protoreflect.Name]func() error{
		"Publish":  func() error { return second(client.Publish(ctx, batch(draft("/a", "1")))) },
		"Snapshot": func() error { return second(client.Snapshot(ctx, &pb.SnapshotRequest{Subjects: all})) },
		"History":  func() error { return second(client.History(ctx, &pb.HistoryRequest{Subjects: all})) },
		"Report":   func() error { return second(client.Report(ctx, &pb.ReportRequest{Seq: 1})) },
		"Subscribe": func() error {
			events := testkit.Must(client.Subscribe(ctx, &pb.SubscribeRequest{Subjects: all}))
			defer events.Close()
			events.Receive()
			return events.Err()
		},
		"PublishStream": func() error {
			both := testkit.Must(client.PublishStream(ctx))
			_, _ = both.Send(batch(draft("/a", "1"))), both.CloseRequest()
			return second(both.Receive())
		},
		"Consume": func() error {
			both := testkit.Must(client.Consume(ctx))
			_, _ = both.Send(startC), both.CloseRequest()
			return second(both.Receive())
		},
	}
}

func TestNoGRPCCallServesABadToken(t *testing.T) {
	n := startNode(t)
	n.Define("c", "/a", nil)
	n.Publish("/a", 1)
	methods := pb.File_tidegate_v1_tidegate_proto.Services().Get(0).Methods()
	for token, reason := range badTokens(n) {
		calls, code := grpcCalls(t, n.As(token).GRPC()), connect.CodeUnauthenticated
		if reason == "forbidden" {
			code = connect.CodePermissionDenied
		}
		for i := range methods.Len() {
			wantStatus(t, calls[methods.Get(i).Name()](), code, reason, "")
		}
	}
	narrow := grant.Grant{Subscribe: subject.Set{"/a"}, Publish: subject.Set{"/a"}, Consume: []string{"c"}}
	for name, call := range grpcCalls(t, n.As(token(t, "u", narrow, time.Hour)).GRPC()) {
		if err := call(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestGRPCCallsCountAgainstTheRates(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.Limits.PublishRate, c.Limits.SubscribeRate = 1, 1 })
	n.Define("c", "/a", nil)
	n.Publish("/a", 1)
	narrow := grant.Grant{Subscribe: subject.Set{"/a"}, Publish: subject.Set{"/a"}, Consume: []string{"c"}}
	for name := range grpcCalls(t, nil) {
		call := grpcCalls(t, n.As(token(t, string(name), narrow, time.Hour)).GRPC())[name]
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			err = call()
		}
		wantStatus(t, err, connect.CodeResourceExhausted, "rate_limited", "limits.")
	}
}

func TestGRPCPagesFitAClientsUsualLimit(t *testing.T) {
	const total = 24
	n := startNode(t)
	for i := range total {
		n.Publish(fmt.Sprint("/a/", i), strings.Repeat("x", 400<<10))
	}
	client, all := n.GRPC(connect.WithReadMaxBytes(4<<20)), []string{"/a/*"}
	got := 0
	for page := (&pb.SnapshotResponse{}); got == 0 || page.NextPage != ""; got += len(page.Messages) {
		page = testkit.Must(client.Snapshot(t.Context(), &pb.SnapshotRequest{Subjects: all, Page: page.NextPage}))
	}
	for page := (&pb.HistoryResponse{More: true}); page.More; got += len(page.Messages) {
		page = testkit.Must(client.History(t.Context(), &pb.HistoryRequest{Subjects: all, Cursor: page.Cursor}))
	}
	if got != 2*total {
		t.Errorf("got %d messages", got)
	}
}

func TestGRPCHasReflectionAndHealthWithoutAToken(t *testing.T) {
	n := startNode(t)
	h2c := n.As("").H2C()
	defer h2c.CloseIdleConnections()
	reflection := grpcreflect.NewClient(h2c, n.URL, connect.WithGRPC()).NewStream(t.Context())
	if files, err := reflection.FileContainingSymbol("tidegate.v1.Tidegate"); err != nil || len(files) != 1 {
		t.Errorf("got %d files: %v", len(files), err)
	}
	_, _ = reflection.Close()

	health := grpchealth.NewClient(h2c, n.URL, connect.WithGRPC())
	check := func() grpchealth.Status {
		return testkit.Must(health.Check(t.Context(), &grpchealth.CheckRequest{Service: pb.TidegateName})).Status
	}
	serving := check()
	n.server.instance.Load().Drain(restarting)
	if draining := check(); serving != grpchealth.StatusServing || draining != grpchealth.StatusNotServing {
		t.Errorf("it was %s, and then %s", serving, draining)
	}
}
