package server

import (
	"net/http"
	"strings"
	"testing"
	"time"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/subject"
	"github.com/tidegate/tidegate/internal/testkit"
)

func deletion(name string) obj {
	return obj{"subject": name, "deleted": true}
}

// link opens a WebSocket or a gRPC stream, and returns a function that sends a frame and reads until one with the given op.
func link(t *testing.T, api testkit.API, grpc bool) (ask func(frame obj, op string) testkit.Frame) {
	l := testkit.Must(api.TryLink(t.Context(), grpc))
	t.Cleanup(l.Cut)
	return func(frame obj, op string) testkit.Frame {
		t.Helper()
		if err := l.TrySend(frame); err != nil {
			t.Fatal(err)
		}
		for {
			switch f, err := l.TryNext(t.Context()); {
			case f.Op == op:
				return f
			case err != nil || f.Op == "error":
				t.Fatalf("got %s and %v while waiting for %q", f, err, op)
			}
		}
	}
}

func TestEveryWayInDeletes(t *testing.T) {
	t.Parallel()
	n := startNode(t, withRules(config.Rule{Match: "/row", QoS: "standard", Retained: new(false)}))
	rows := []obj{deletion("/row")}
	inAck := func(consumer string, grpc bool) {
		n.Define(consumer, "/"+consumer, nil)
		n.Publish("/"+consumer, 1)
		ask := link(t, n.API, grpc)
		job := ask(obj{"op": "consume", "id": 1, "consumer": consumer}, "message")
		ask(testkit.Verdict("ack", job, obj{"ref": 1, "publish": rows}), "ok")
	}
	s := n.Dial()
	s.Subscribe("/row", nil)
	for way, remove := range map[string]func(){
		"route":       func() { n.Delete("/row") },
		"option":      func() { n.OK(http.MethodPost, "/v1/publish/row?deleted=true", nil) },
		"null body":   func() { n.OK(http.MethodPost, "/v1/publish/row?deleted=true", "null") },
		"batch":       func() { n.Batch(rows...) },
		"null data":   func() { n.Batch(obj{"subject": "/row", "deleted": true, "data": nil, "retained": true}) },
		"standard":    func() { n.Batch(obj{"subject": "/row", "deleted": true, "qos": "standard"}) },
		"frame":       func() { n.Dial().Send(obj{"op": "publish", "subject": "/row", "deleted": true}) },
		"frame batch": func() { n.Dial().Send(obj{"op": "publish", "messages": rows}) },
		"ack":         func() { inAck("socket", false) },
		"gRPC ack":    func() { inAck("grpc", true) },
		"gRPC stream": func() { link(t, n.API, true)(obj{"op": "publish", "messages": rows}, "published") },
		"gRPC": func() {
			testkit.Must(n.GRPC().Publish(t.Context(), batch(&pb.Draft{Subject: "/row", Data: &pb.Draft_Deleted{Deleted: true}, Qos: pb.Qos_QOS_STANDARD})))
		},
	} {
		n.Batch(obj{"subject": "/row", "data": 1, "retained": true, "deleted": false})
		remove()
		value, gone := s.Expect("message"), s.Expect("message")
		if value.Deleted || !gone.Deleted || gone.Seq == 0 || gone.Data != nil || len(n.Snapshots("/row")) > 0 {
			t.Errorf("%s: got %s and %s, and the snapshots are %s", way, value, gone, n.Snapshots("/row"))
		}
	}
}

func TestBatchDeletesAndPublishesInOrder(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Batch(obj{"subject": "/a", "data": 1}, deletion("/a"), deletion("/a"), deletion("/b"), obj{"subject": "/b", "data": 2},
		obj{"subject": "/c", "data": 3, "qos": "standard"}, deletion("/c"), deletion("/d"), obj{"subject": "/d", "data": 4, "qos": "standard"})
	for range 2 {
		testkit.WantOutline(t, n.Dial().Subscribe("/*", nil), "subscribed", "snapshot /b 2", "snapshot /d 4", "synced full")
		n.restart()
	}
}

func TestRepeatedDeletionSparesALaterValue(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.OK(http.MethodDelete, "/v1/snapshot/a", nil, "Idempotency-Key", "k")
	n.Publish("/a", 1)
	wantResults(t, n.Batch(obj{"subject": "/a", "deleted": true, "data": nil, "idempotency_key": "k"}), "/a guaranteed 1 duplicate")
	if got := n.Do(http.MethodPost, "/v1/publish/a?idempotency_key=k", "null"); got.Status != http.StatusConflict || len(n.Snapshots("/a")) != 1 {
		t.Errorf("a value with a deletion's key got %s, and the snapshots are %s", got, n.Snapshots("/a"))
	}
}

func TestDeletionSupersedes(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Define("van", "/van/*", nil)
	n.Publish("/van/drive", 1)
	n.Batch(obj{"subject": "/van/drive", "deleted": true, "supersedes": []string{"/van/drive"}})
	testkit.WantOutline(t, []testkit.Frame{n.Worker("van", nil).Expect("message")}, "consumed /van/drive deleted")
}

func TestRefusedDeletionFailsItsBatch(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.Publish("/mine/a", 1)
	api := n.As(token(t, "ann", grant.Grant{Publish: subject.Set{"/mine/*"}}, time.Hour))
	for _, c := range []struct{ fields, code, says string }{
		{`"subject":"/mine/b","deleted":true,"data":0`, "bad_request", "deletion has no data"},
		{`"subject":"/mine/b","deleted":true,"data_base64":"bnVsbA=="`, "bad_request", "deletion has no data"},
		{`"subject":"/mine/b","deleted":true,"retained":false`, "bad_request", "retained"},
		{`"subject":"/mine/b","deleted":true,"expires_at":7258118400000`, "bad_request", "does not expire"},
		{`"subject":"/mine/b","deleted":true,"delay_ms":1000`, "bad_request", "cannot be delayed"},
		{`"subject":"/mine/b","deleted":true,"reply_to":"/$inbox/ann/1"`, "bad_request", "reply_to"},
		{`"subject":"/mine/b","deleted":"true"`, "bad_request", "true or false"},
		{`"subject":"/mine/b","deleted":false`, "bad_request", "message has no data"},
		{`"subject":"/mine/*","deleted":true`, "bad_subject", "*"},
		{`"subject":"/theirs","deleted":true`, "forbidden", "/theirs"},
		{`"subject":"/$inbox/ann/1","deleted":true`, "forbidden", "$inbox"},
	} {
		e := api.Do(http.MethodPost, "/v1/publish", `{"subject":"/mine/a","deleted":true} {`+c.fields+"}").Error
		if wantIndex(t, e, 1); e != nil && (e.Code != c.code || !strings.Contains(e.Message, c.says)) {
			t.Errorf("%s: got %s: %s", c.fields, e.Code, e.Message)
		}
	}
	for query, body := range map[string]string{"deleted=true": "1", "deleted=false": ""} {
		if got := api.Do(http.MethodPost, "/v1/publish/mine/a?"+query, body); got.Status != http.StatusBadRequest {
			t.Errorf("%s with the body %q: got %s", query, body, got)
		}
	}
	if len(n.Snapshots("/mine/a")) != 1 {
		t.Error("the snapshot is gone")
	}
}
