package server

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpcreflect"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

// askHealth calls a method of the health service with an empty request.
func askHealth(n *node, method, encoding string) *http.Response {
	h2c := n.As("").H2C()
	n.t.Cleanup(h2c.CloseIdleConnections)
	r := testkit.Must(http.NewRequestWithContext(n.t.Context(), http.MethodPost, n.URL+"/grpc.health.v1.Health/"+method, bytes.NewReader(make([]byte, 5))))
	r.Header = http.Header{"Content-Type": {"application/grpc"}, "Grpc-Encoding": {encoding}}
	return testkit.Must(h2c.Do(r))
}

func TestGRPCHealthWatchLastsUntilTheServerStops(t *testing.T) {
	t.Parallel()
	const timeout = 250 * time.Millisecond
	n := startNode(t, func(c *config.Config) { c.Limits.BodyTimeout = timeout })
	watch := askHealth(n, "Watch", "identity")
	defer watch.Body.Close()
	time.Sleep(3 * timeout) // past the time for an answer
	n.stop()
	const serving, notServing = "\x00\x00\x00\x00\x02\x08\x01", "\x00\x00\x00\x00\x02\x08\x02"
	if got, err := io.ReadAll(watch.Body); err != nil || string(got) != serving+notServing {
		t.Errorf("got %q: %v", got, err)
	}
}

func TestGRPCStreamsWithoutASessionEndWhenTheServerStops(t *testing.T) {
	n := startNode(t)
	h2c := n.H2C()
	defer h2c.CloseIdleConnections()
	requests, send := io.Pipe()
	defer send.Close()
	unstarted := make(chan *http.Response, 1)
	go func() {
		r := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, n.URL+"/tidegate.v1.Tidegate/Consume", requests))
		r.Header.Set("Content-Type", "application/grpc")
		answer, _ := h2c.Do(r) //nolint:bodyclose // the test closes it
		unstarted <- answer
	}()
	testkit.Must(send.Write([]byte{0})) // the call is now ahead of the next on their connection
	reflection := grpcreflect.NewClient(h2c, n.URL, connect.WithGRPC()).NewStream(t.Context())
	testkit.Must(reflection.ListServices())

	n.stop()
	_, err := reflection.ListServices()
	wantStatus(t, err, connect.CodeUnavailable, "unavailable", "stopping")
	answer := <-unstarted
	if answer == nil {
		t.Fatal("the worker got no answer")
	}
	defer answer.Body.Close()
	if _, err := io.ReadAll(answer.Body); err != nil || answer.Header.Get("Grpc-Status")+answer.Trailer.Get("Grpc-Status") != "14" {
		t.Errorf("the worker got %v and %v: %v", answer.Header, answer.Trailer, err)
	}
}

func TestGRPCNamesItsCompressionToAClientWithAnother(t *testing.T) {
	answer := askHealth(startNode(t), "Check", "deflate")
	defer answer.Body.Close()
	testkit.Must(io.ReadAll(answer.Body))
	status := answer.Header.Get("Grpc-Status") + answer.Trailer.Get("Grpc-Status")
	if status != "12" || answer.Header["Grpc-Encoding"] != nil || answer.Header.Get("Grpc-Accept-Encoding") != "gzip" {
		t.Errorf("got %v and %v", answer.Header, answer.Trailer)
	}
}
