package server

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/tidegate/tidegate/api/tidegate/v1"
	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

// enveloped returns a message as gRPC sends it.
func enveloped(m proto.Message) io.Reader {
	content := testkit.Must(proto.Marshal(m))
	return bytes.NewReader(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(content))), content...))
}

func grpcRequest(n *node, method string, body io.Reader) *http.Request {
	r := testkit.Must(http.NewRequestWithContext(n.t.Context(), http.MethodPost, n.URL+method, body))
	r.Header.Set("Content-Type", "application/grpc")
	return r
}

// leaveOpen makes a request, and reads none of its answer before the test ends.
func leaveOpen(t *testing.T, h2c *testkit.H2C, r *http.Request) *http.Response {
	answer := testkit.Must(h2c.Do(r))
	t.Cleanup(func() {
		_ = answer.Body.Close()
		h2c.CloseIdleConnections()
	})
	return answer
}

func TestGRPCCallsWithoutATokenAreBoundedForEachAddress(t *testing.T) {
	n := startNode(t, func(c *config.Config) { c.TrustedProxies = []string{"127.0.0.1"} })
	h2c := n.As("").H2C()
	served := func(method, address string, body io.Reader) bool {
		r := grpcRequest(n, method, body)
		r.Header.Set("X-Forwarded-For", address)
		_, err := leaveOpen(t, h2c, r).Body.Read(make([]byte, 1)) //nolint:bodyclose // with the test
		return err == nil
	}
	empty := func() io.Reader { return bytes.NewReader(make([]byte, 5)) }
	listServices := func() io.Reader { return unended(t, strings.NewReader("\x00\x00\x00\x00\x02\x3a\x00")) }
	for _, kind := range []struct {
		method string
		body   func() io.Reader
		limit  int
	}{
		{"/grpc.health.v1.Health/Watch", empty, 1000},
		{"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", listServices, 64},
	} {
		for i := range kind.limit + 1 {
			if got := served(kind.method, "192.0.2.1", kind.body()); got != (i < kind.limit) {
				t.Fatalf("call %d of %s was served: %v", i+1, kind.method, got)
			}
		}
		if !served(kind.method, "192.0.2.2", kind.body()) || !served("/grpc.health.v1.Health/Check", "192.0.2.1", empty()) {
			t.Errorf("a crowd of %s has locked others out", kind.method)
		}
	}
}

// unended returns a body that stays open after its content, until it is closed or the test ends.
func unended(t *testing.T, content io.Reader) io.ReadCloser {
	rest, _ := io.Pipe()
	t.Cleanup(func() { _ = rest.Close() })
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(content, rest), rest}
}

func TestGRPCRequestThatIsNeverEndedKeepsNoTurn(t *testing.T) {
	n := startNode(t)
	h2c := n.H2C()
	t.Cleanup(h2c.CloseIdleConnections)
	long := batch(draft("/a", `"`+strings.Repeat("x", 100<<10)+`"`))
	calls := runtime.GOMAXPROCS(0) // no fewer than a payer has turns
	for range calls {
		r := grpcRequest(n, pb.TidegatePublishProcedure, unended(t, enveloped(long)))
		go func() {
			if answer, err := h2c.Do(r); err == nil {
				_ = answer.Body.Close()
			}
		}()
	}
	client := n.GRPC()
	for range 20 { // the last of which come well after those
		if _, err := client.Publish(t.Context(), long); err != nil {
			t.Fatal(err)
		}
	}
}

func TestUnreadGRPCSubscriptionsCountWhatTheyHold(t *testing.T) {
	const streams, size = 40, 500_000
	n := startNode(t)
	n.Publish("/a", strings.Repeat("x", size))
	h2c, before := n.H2C(), testkit.LiveHeap()
	for range streams {
		leaveOpen(t, h2c, grpcRequest(n, pb.TidegateSubscribeProcedure, enveloped(&pb.SubscribeRequest{Subjects: []string{"/a"}, Last: 1}))) //nolint:bodyclose // with the test
	}
	var counted int64
	for deadline := time.Now().Add(5 * time.Second); counted < streams*size; time.Sleep(5 * time.Millisecond) {
		if _, counted = testkit.Must(n.server.host()).Limits.Outbound.Waiting(); time.Now().After(deadline) {
			t.Fatalf("only %d bytes wait", counted)
		}
	}
	if held := testkit.LiveHeap() - before; held > int(counted)*3/2 { // the client's buffers are among them
		t.Errorf("%d bytes are held, and %d counted", held, counted)
	}
}

func TestEventStreamKeepsNoRequestBody(t *testing.T) {
	const streams, size = 8, 500_000
	n := startNode(t)
	h2c, content, before := n.H2C(), make([]byte, size), testkit.LiveHeap()
	for range streams {
		body, send := io.Pipe()
		leaveOpen(t, h2c, testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL+"/v1/sse/a", struct { //nolint:bodyclose // with the test
			io.Reader
			io.Closer
		}{io.MultiReader(strings.NewReader("x"), body), body})))
		testkit.Must(send.Write(content))
		testkit.Must(0, send.Close())
	}
	leaveOpen(t, h2c, testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL+"/healthz", nil))) //nolint:bodyclose // with the test
	if held := testkit.LiveHeap() - before; held > streams*size/2 {
		t.Errorf("%d bytes are held", held)
	}
}

func TestGRPCCallCountsBeforeItsFirstByte(t *testing.T) {
	n := startNode(t)
	h2c := n.user("greedy").H2C()
	defer h2c.CloseIdleConnections()
	body, sender := io.Pipe()
	r, ended := grpcRequest(n, pb.TidegateConsumeProcedure, body), make(chan struct{})
	r.Header.Set("Authorization", "Bearer "+n.user("greedy").Token)
	go func() {
		defer close(ended)
		if answer, err := h2c.Do(r); err == nil {
			_ = answer.Body.Close()
		}
	}()
	testkit.Eventually(t, "it counts", func() bool { return n.caller("greedy").InboundBytes > 0 })
	_ = sender.Close()
	<-ended
	testkit.Eventually(t, "it no longer does", func() bool { return n.caller("greedy").InboundBytes == 0 })
}
