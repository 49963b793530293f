package server

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

var namingSenders = withRules(config.Rule{Match: "/**", Sender: new(true)})

func TestGRPCCarriesTheEnvelopeAndTheSeqOfAConflict(t *testing.T) {
	n := startNode(t, namingSenders)
	n.Define("c", "/text", nil)
	client, headers := n.GRPC(), map[string]string{"traceparent": "00-1", "data": "é"}
	piece := func(ifSeq uint64) []*pb.Draft {
		return []*pb.Draft{{Subject: "/text", Data: &pb.Draft_Json{Json: `"ab"`}, Append: true, Headers: headers, IfSeq: &ifSeq}}
	}
	want := func(m *pb.Message, json string, appended bool) {
		t.Helper()
		if m.GetJson() != json || m.Append != appended || m.From != "root" || !maps.Equal(m.Headers, headers) {
			t.Errorf("got %v", m)
		}
	}
	for seq := range uint64(2) {
		testkit.Must(client.Publish(t.Context(), &pb.PublishRequest{Messages: piece(seq)}))
	}
	want(testkit.Must(client.History(t.Context(), &pb.HistoryRequest{Subjects: []string{"/text"}})).Messages[1], `"ab"`, true)
	want(testkit.Must(client.Snapshot(t.Context(), &pb.SnapshotRequest{Subjects: []string{"/text"}})).Messages[0], `"abab"`, false)

	_, unaryErr := client.Publish(t.Context(), &pb.PublishRequest{Messages: piece(0)})
	stream := testkit.Must(client.PublishStream(t.Context()))
	testkit.Must(0, stream.Send(&pb.PublishRequest{Messages: piece(1)}))
	_, streamErr := stream.Receive()
	for _, err := range []error{unaryErr, streamErr} {
		if s := testkit.StatusOf(err); s.Code != connect.CodeFailedPrecondition || s.Info.GetMetadata()["seq"] != "2" {
			t.Errorf("got %v, with %v", err, s.Info)
		}
	}
	_, err := client.Publish(t.Context(), &pb.PublishRequest{Messages: []*pb.Draft{{Subject: "/a", Data: &pb.Draft_Json{Json: "1"}, Headers: map[string]string{"": "x"}}}})
	if connect.CodeOf(err) != connect.CodeInvalidArgument {
		t.Errorf("a header without a name got %v", err)
	}

	worker := testkit.Must(client.Consume(t.Context()))
	testkit.Must(0, worker.Send(&pb.ConsumeRequest{Request: &pb.ConsumeRequest_Start{Start: &pb.Start{Consumer: "c"}}}))
	var r *pb.ConsumeResponse
	for r.GetDelivery() == nil {
		r = testkit.Must(worker.Receive())
	}
	want(r.GetDelivery().Message, `"ab"`, true)
	testkit.Must(0, worker.Send(&pb.ConsumeRequest{Ref: 1, Request: &pb.ConsumeRequest_Ack{Ack: &pb.Ack{Receipt: r.GetDelivery().Receipt, Publish: piece(0)}}}))
	for r.GetFailed() == nil {
		r = testkit.Must(worker.Receive())
	}
	if r.GetFailed().GetSeq() != 2 {
		t.Errorf("got %v", r)
	}
}

func TestTheEnvelopeStaysWithAMessageThatDiesAndIsRedriven(t *testing.T) {
	n := startNode(t, namingSenders)
	n.Define("c", "/text", nil)
	n.Batch(obj{"subject": "/text", "data": "a"}, obj{"subject": "/text", "data": "b", "append": true, "headers": obj{"k": "v"}})
	want := func(where string, f testkit.Frame) {
		t.Helper()
		if !strings.Contains(f.Raw, `"from":"root","headers":{"k":"v"},"append":true,"data":"b"}`) {
			t.Errorf("%s: %s", where, f.Raw)
		}
	}
	want("pending", n.Get("/v1/consumers/c/pending"))
	worker := n.Worker("c", obj{"max_in_flight": 1})
	n.confirm("ack", worker.Next(), nil)
	delivery := worker.Next()
	want("delivery", delivery)
	n.confirm("reject", delivery, nil)
	worker.Cut()

	n.restart()
	want("dead letters", n.Get("/v1/consumers/c/dead-letters"))
	n.OK(http.MethodPost, "/v1/consumers/c/dead-letters/redrive", "{}")
	want("redriven", n.Worker("c", nil).Next())
}

func TestWebhookGetsOnlyTheHeadersThatAPublisherMayGive(t *testing.T) {
	n, r := startHook(t, func(w http.ResponseWriter, c call) {
		if c.request.Header.Get("Bulky") != "" {
			w.WriteHeader(http.StatusRequestHeaderFieldsTooLarge)
		}
	})
	n.defineHook(r.URL+"/hooks", obj{"max_attempts": 1})
	headers := obj{"traceparent": "00-1", "Tenant": "a b", "x-request-id": "7", "a-long-one": strings.Repeat("x", 5000),
		"line": "a\r\nb: c", "accent": "é", "padded": " a", "two words": "a", ":path": "/b", "Webhook_Id": "a"}
	for name := range strings.FieldsSeq(`Host authorization Cookie content-length Content-Type content-encoding Transfer-Encoding connection TE upgrade expect
		webhook-id WEBHOOK-SIGNATURE tidegate-from From user-agent Idempotency-Key Forwarded X-Forwarded-For x-http-method-override Proxy Remote-User`) {
		headers[name] = "forged"
	}
	n.Batch(obj{"subject": "/orders/1", "data": 1, "headers": headers}, obj{"subject": "/orders/1", "data": 2, "headers": obj{"bulky": "yes"}})
	n.AwaitCounts("hook", testkit.Counts{Acked: 2})

	first := r.calls()[0]
	got := first.request.Header
	want := strings.Fields("Content-Length Content-Type Tenant Traceparent User-Agent Webhook-Id Webhook-Signature Webhook-Timestamp X-Request-Id")
	if !slices.Equal(slices.Sorted(maps.Keys(got)), want) || got.Get("traceparent") != "00-1" || strings.Contains(fmt.Sprint(got, first.request.Host), "forged") {
		t.Errorf("the request has the headers %.300q", got)
	}
	if !strings.Contains(first.Raw, `"Cookie":"forged"`) {
		t.Errorf("the body lacks a header: %.300s", first.Raw)
	}
	if calls := r.calls(); len(calls) != 3 || !strings.Contains(calls[2].Raw, `"headers":{"bulky":"yes"}`) {
		t.Errorf("after a 431 there are %d calls", len(calls))
	}
}

func TestEphemeralValueLastsAsLongAsItsGRPCStream(t *testing.T) {
	n := startNode(t)
	client := n.GRPC()
	request := &pb.PublishRequest{Messages: []*pb.Draft{{Subject: "/here", Data: &pb.Draft_Json{Json: "1"}, Ephemeral: true}}}
	if _, err := client.Publish(t.Context(), request); connect.CodeOf(err) != connect.CodeInvalidArgument {
		t.Errorf("without a stream: %v", err)
	}
	stream := testkit.Must(client.PublishStream(t.Context()))
	testkit.Must(0, stream.Send(request))
	testkit.Must(stream.Receive())
	if len(n.Snapshots("/here")) != 1 {
		t.Fatal("the value is not there")
	}
	testkit.Must(0, stream.CloseRequest())
	testkit.Eventually(t, "the value is gone", func() bool { return len(n.Snapshots("/here")) == 0 })
}
