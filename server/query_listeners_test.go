package server

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"connectrpc.com/connect"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/internal/testkit"
)

const largeOrders = `{"total":{"$gte":100}}`

// subscribeByGRPC returns a function that reads the next event, as a WebSocket would have it.
func subscribeByGRPC(t *testing.T, api testkit.API, pattern string, options obj) (next func() testkit.Frame) {
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	t.Cleanup(cancel)
	l, request := testkit.Must(api.TryLink(ctx, true)), obj{"op": "subscribe", "subjects": []string{pattern}}
	t.Cleanup(l.Cut)
	maps.Copy(request, options)
	testkit.Must(0, l.TrySend(request))
	return func() testkit.Frame {
		t.Helper()
		f, err := l.TryNext(ctx)
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
}

func TestWindowIsTheSameOverSSEAndGRPC(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	publishTotals(n, 10, 200, 300, 400, 150)
	query := obj{"where": obj{"total": obj{"$gte": 100}}, "order_by": []string{"-total"}, "limit": 3, "offset": 1}
	readers := map[string]func() testkit.Frame{
		"SSE":  openEvents(n.API, "/v1/sse/orders/*?order_by=-total&limit=3&offset=1&where="+url.QueryEscape(largeOrders)).next,
		"gRPC": subscribeByGRPC(t, n.API, "/orders/*", query),
	}
	windows := map[string]*testkit.Window{"SSE": {}, "gRPC": {}}
	want := func(result string) {
		t.Helper()
		for name, next := range readers {
			if got := windows[name].Next(next); got != result {
				t.Fatalf("%s has %s, want %s", name, got, result)
			}
		}
	}
	want("/orders/2 /orders/1 /orders/4 of 4")
	n.Publish("/orders/0", obj{"total": 250})
	want("/orders/2 /orders/0 /orders/1 of 5")
	n.Batch(deletion("/orders/3"), obj{"subject": "/orders/1", "data": obj{"total": 1}})
	want("/orders/0 /orders/4 of 3")
}

func TestGRPCTellsAZeroFromAnOptionThatIsLeftOut(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	publishTotals(n, 1, 2)
	for option, want := range map[string]string{"limit": "of 2", "offset": "/orders/0 /orders/1 of 2"} {
		if got := new(testkit.Window).Next(subscribeByGRPC(t, n.API, "/orders/*", obj{option: 0})); got != want {
			t.Errorf("%s 0 gives %s, want %s", option, got, want)
		}
	}
	for _, offset := range []*uint32{nil, new(uint32)} {
		page := testkit.Must(n.GRPC().Snapshot(t.Context(), &pb.SnapshotRequest{Subjects: []string{"/none"}, Offset: offset}))
		if (page.Total == nil) != (offset == nil) {
			t.Errorf("the offset %v gives %v", offset, page)
		}
	}
}

func TestGRPCFiltersSubscriptionsAndPages(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	publishTotals(n, 10, 200, 300, 400, 20, 150)
	client, all := n.GRPC(), []string{"/orders/*"}
	want := func(messages []*pb.Message, seqs ...uint64) {
		t.Helper()
		if !slices.EqualFunc(messages, seqs, func(m *pb.Message, seq uint64) bool { return m.Seq == seq }) {
			t.Errorf("got %v, want the seqs %v", messages, seqs)
		}
	}

	request := &pb.SnapshotRequest{Subjects: all, Where: largeOrders, OrderBy: []string{"-total"}, Offset: new(uint32(1)), Limit: 2}
	first := testkit.Must(client.Snapshot(t.Context(), request))
	request.Page = first.NextPage
	want(append(first.Messages, testkit.Must(client.Snapshot(t.Context(), request)).Messages...), 3, 2, 6)

	past := testkit.Must(client.History(t.Context(), &pb.HistoryRequest{Subjects: all, Where: largeOrders, After: 2, Before: 6, Limit: 1, Count: true}))
	want(past.Messages, past.NextBefore)
	want(testkit.Must(client.History(t.Context(), &pb.HistoryRequest{Subjects: all, Where: largeOrders, After: 2, Before: past.NextBefore})).Messages, 3)
	want(testkit.Must(client.History(t.Context(), &pb.HistoryRequest{Subjects: all, Until: 1})).Messages)
	if first.GetTotal() != 4 || past.GetTotal() != 2 {
		t.Errorf("the totals are %d and %d", first.GetTotal(), past.GetTotal())
	}

	next := subscribeByGRPC(t, n.API, "/orders/*", obj{"where": obj{"total": 20}})
	frames := []testkit.Frame{next(), next(), next()}
	n.Batch(obj{"subject": "/orders/1", "data": obj{"total": 21}}, deletion("/orders/2"))
	testkit.WantOutline(t, append(frames, next()),
		"subscribed", `snapshot /orders/4 {"note":"long enough for a patch","total":20}`, "synced full", "update /orders/2 deleted")
}

// failureOf returns the error with which a subscription ends before its first event.
func failureOf(t *testing.T, client pb.TidegateClient, r *pb.SubscribeRequest) error {
	events, err := client.Subscribe(t.Context(), r)
	if err != nil {
		return err
	}
	defer events.Close()
	events.Receive()
	return events.Err()
}

func TestGRPCNamesWhatIsWrongWithAQuery(t *testing.T) {
	t.Parallel()
	client := startNode(t).GRPC()
	for says, r := range map[string]*pb.SubscribeRequest{
		"$regex":    {Where: `{"a":{"$regex":"b"}}`},
		"not JSON":  {Where: "status=open"},
		"empty":     {OrderBy: []string{""}},
		"100000":    {Limit: new(uint32(100_001))},
		"no replay": {OrderBy: []string{"a"}, NoSnapshots: true},
		"cursor":    {Offset: new(uint32), Cursor: "c"},
	} {
		r.Subjects = []string{"/a"}
		wantStatus(t, failureOf(t, client, r), connect.CodeInvalidArgument, "bad_request", says)
	}
}

func TestQueryBeyondTheGrantIsRefusedOnEveryRouteAndCall(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	publishTotals(n, 100, 200)
	openEvents(n.API, "/v1/sse/orders/*?limit=0").until("window") // so that the server has this result at hand
	api := n.As(token(t, "ann", granting("/orders/0"), testkit.Patience))
	for _, path := range []string{"sse/orders/*?limit=0", "sse/orders/*?where={}", "snapshot/orders/*?offset=9", "history/orders/*?count=true"} {
		wantRefusal(t, api.Do(http.MethodGet, "/v1/"+path, nil), http.StatusForbidden, "forbidden", "/orders/*")
	}

	client, wider := api.GRPC(), []string{"/orders/0", "/orders/1"}
	_, snapshotErr := client.Snapshot(t.Context(), &pb.SnapshotRequest{Subjects: wider, Where: largeOrders})
	_, historyErr := client.History(t.Context(), &pb.HistoryRequest{Subjects: wider, Count: true})
	for _, err := range []error{snapshotErr, historyErr, failureOf(t, client, &pb.SubscribeRequest{Subjects: wider, Limit: new(uint32)})} {
		wantStatus(t, err, connect.CodePermissionDenied, "forbidden", "/orders/1")
	}
	if got := new(testkit.Window).Next(subscribeByGRPC(t, api, "/orders/0", obj{"limit": 0})); got != "of 1" {
		t.Errorf("within the grant it has %s", got)
	}
}
