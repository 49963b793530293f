//go:build linux

package processtest

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

// An endpoint takes webhooks over HTTPS.
type endpoint struct {
	*httptest.Server
	t        *testing.T
	status   atomic.Int64 // zero gives no answer
	calls    atomic.Int64
	accepted atomic.Int64 // connections
	silenced atomic.Int64 // so many of the first connections are dead, though not closed

	mu    sync.Mutex
	taken map[string][]uint64 // by subject
}

func newEndpoint(t *testing.T, http2 bool) *endpoint {
	e := &endpoint{t: t, taken: map[string][]uint64{}}
	e.status.Store(http.StatusOK)
	e.Server = httptest.NewUnstartedServer(e)
	e.Listener, e.EnableHTTP2 = silencer{e.Listener, e}, http2
	e.Config.ErrorLog = log.New(io.Discard, "", 0) // of the dials that a node gives up
	e.StartTLS()
	t.Cleanup(func() {
		e.CloseClientConnections()
		e.Close()
	})
	return e
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f, _ := testkit.ParseFrame(body)
	if e.EnableHTTP2 != (r.ProtoMajor == 2) {
		e.t.Errorf("a request came by %s", r.Proto)
	}
	status := int(e.status.Load())
	e.calls.Add(1)
	if f.Subject == "/hook/poison" {
		status = http.StatusInternalServerError
	}
	switch status {
	case 0:
		<-r.Context().Done()
		return
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "600")
	case http.StatusOK:
		e.mu.Lock()
		defer e.mu.Unlock()
		e.taken[f.Subject] = append(e.taken[f.Subject], f.Seq)
	}
	w.WriteHeader(status)
}

type silencer struct {
	net.Listener
	endpoint *endpoint
}

func (s silencer) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return mortalConn{conn, s.endpoint, s.endpoint.accepted.Add(1)}, nil
}

type mortalConn struct {
	net.Conn
	endpoint *endpoint
	number   int64
}

func (c mortalConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if err != nil || c.number > c.endpoint.silenced.Load() {
			return n, err
		}
	}
}

// caller returns a node that allows and trusts the endpoint, and is not yet started.
func (e *endpoint) caller(c *cluster) *node {
	n := c.add(rig.Settings{"webhooks.allowed_urls": []string{e.URL}})
	roots := writeFile(c.t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: e.Certificate().Raw}))
	n.Env = append(n.Env, "SSL_CERT_FILE="+roots)
	return n
}

func (e *endpoint) define(n *node, more obj) {
	n.t.Helper()
	settings := obj{"webhook": obj{"url": e.URL}, "max_attempts": 1, "backoff": obj{"initial_ms": 10, "max_ms": 50}}
	n.Define("out", "/hook/*", obj(merged(rig.Settings(settings), []rig.Settings{rig.Settings(more)})))
}

func (n *node) publishHooks(subjects, each int) {
	n.t.Helper()
	var batch []obj
	for i := range subjects * each {
		batch = append(batch, obj{"subject": fmt.Sprint("/hook/", i%subjects), "data": i})
	}
	n.Batch(batch...)
}

func TestWebhookDialsAgainWhenItsConnectionsDieSilently(t *testing.T) {
	for name, test := range map[string]struct {
		http2   bool
		timeout time.Duration
	}{
		"HTTP/1.1":                {false, time.Second},
		"HTTP/2":                  {true, time.Second},
		"HTTP/2 and long timeout": {true, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			c, e := newRig(t, nil), newEndpoint(t, test.http2)
			n := e.caller(c)
			start(n)
			e.define(n, obj{"ack_timeout_ms": test.timeout.Milliseconds()})
			n.publishHooks(30, 1)
			// These only open the connections. On a busy machine, so many handshakes at once make
			// some requests time out while others succeed, which rightly costs them their one attempt.
			eventually(t, "the first messages are delivered", func() bool {
				counts := n.Counts("out")
				if counts.DeadLetters > 0 {
					n.OK(http.MethodPost, "/v1/consumers/out/dead-letters/redrive", obj{})
				}
				return counts == testkit.Counts{Acked: 30}
			})
			e.silenced.Store(e.accepted.Load())
			n.publishHooks(1, 3)
			n.awaitOut(testkit.Counts{Acked: 33})
		})
	}
}

func TestWebhookInAClusterKeepsItsBacklogAndOrder(t *testing.T) {
	c, e := newCluster(t), newEndpoint(t, true)
	x, y, z := e.caller(c), e.caller(c), e.caller(c)
	start(x, y, z)
	awaitLevel(2, x, y, z)
	e.define(x, nil)

	acked := 0
	for _, trouble := range []struct {
		status   int64
		subjects int
	}{{500, 1}, {503, 4}, {401, 1}} {
		e.status.Store(trouble.status)
		before := e.calls.Load()
		y.publishHooks(trouble.subjects, 10)
		eventually(t, "many calls have failed", func() bool { return e.calls.Load() > before+10 })
		e.status.Store(http.StatusOK)
		acked += trouble.subjects * 10
		z.awaitOut(testkit.Counts{Acked: acked})
	}

	// One answer to one node holds them all.
	for status, state := range map[int64]string{http.StatusGone: "stopped", http.StatusTooManyRequests: "open"} {
		e.status.Store(status)
		y.publishHooks(1, 1)
		for _, n := range []*node{x, y, z} {
			n.awaitLog(fmt.Sprintf(`breaker\W+%s.*answered %d`, state, status))
		}
		if listed := z.command("consumer", "list"); !strings.Contains(listed, `"state":"`+state) {
			t.Errorf("the list is %s", listed)
		}
		e.status.Store(http.StatusOK)
		z.command("consumer", "resume", "out")
		acked++
		z.awaitOut(testkit.Counts{Acked: acked})
	}

	x.Publish("/hook/poison", 1)
	eventually(t, "the poison is dead", func() bool {
		x.Publish("/hook/good", 1)
		return x.Counts("out").DeadLetters == 1
	})
	e.mu.Lock()
	defer e.mu.Unlock()
	for subject, seqs := range e.taken {
		if !slices.IsSorted(seqs) {
			t.Errorf("%s came as %v", subject, seqs)
		}
	}
}

func TestWebhookOfAKilledNodeSpendsNoAttempt(t *testing.T) {
	c, e := newRig(t, nil), newEndpoint(t, true)
	n := e.caller(c)
	start(n)
	e.define(n, nil)
	e.status.Store(0)
	n.publishHooks(3, 1)
	n.awaitOut(testkit.Counts{InFlight: 3})
	n.Kill()
	e.status.Store(http.StatusOK)
	start(n)
	n.awaitOut(testkit.Counts{Acked: 3})
}

func TestSinksOfRelease1BecomeOrdered(t *testing.T) {
	c, e := newRig(t, nil), newEndpoint(t, true)
	old, err := release1()
	if errors.Is(err, rig.ErrNoCommit) {
		t.Skip("needs a clone with its history: ", err)
	}
	must(t, err)
	n := e.caller(c)
	current := n.Program
	n.Program = old
	start(n)
	e.define(n, nil)
	n.Define("workers", "/hook/*", nil)
	ordered := func(name string) bool {
		return strings.Contains(n.Get(testkit.ConsumerPath(name)).Raw, `"ordered":true`)
	}

	n.restartAs(current)
	if !ordered("out") || ordered("workers") {
		t.Errorf("the consumers are %s", n.Get("/v1/consumers").Raw)
	}
	n.command("consumer", "put", "out", "/hook/*", "--webhook", e.URL, "--ordered=false")
	n.restartAs(current)
	if ordered("out") {
		t.Error("a choice was undone")
	}
}
