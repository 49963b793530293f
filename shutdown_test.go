//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// subscribe returns a connection that has read up to synced.
func subscribe(ctx context.Context, t *testing.T, url, token, subject string) *websocket.Conn {
	t.Helper()
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + token}}}
	conn, _, err := websocket.Dial(ctx, url+"/v1/ws", options) //nolint:bodyclose // Dial closes it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	err = conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"op":"subscribe","id":1,"subject":%q}`, subject))
	for frame := []byte(nil); err == nil && !strings.Contains(string(frame), `"synced"`); {
		_, frame, err = conn.Read(ctx)
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func closeStatus(ctx context.Context, conn *websocket.Conn) websocket.StatusCode {
	for {
		if _, _, err := conn.Read(ctx); err != nil {
			return websocket.CloseStatus(err)
		}
	}
}

func TestSIGTERMClosesEverySocketAndKeepsEveryPublish(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, url := serve(t, dir, "")
	token := strings.TrimSpace(run(t, dir, "tidegate token --admin"))
	var clients sync.WaitGroup
	defer clients.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()

	// This one never reads again, and is owed more than its socket holds.
	subscribe(ctx, t, url, token, "/bulk")
	for range 16 {
		if status := call(ctx, http.MethodPost, url+"/v1/publish/bulk", token, strings.Repeat("x", 400<<10)); status != http.StatusOK {
			t.Fatalf("publishing was answered with %d", status)
		}
	}

	const readers = 499
	var restarting, acknowledged atomic.Int64
	for range readers {
		conn := subscribe(ctx, t, url, token, "/count")
		clients.Go(func() {
			if closeStatus(ctx, conn) == websocket.StatusServiceRestart {
				restarting.Add(1)
			}
		})
	}
	clients.Go(func() {
		for call(ctx, http.MethodPost, url+"/v1/publish/count", token, strconv.FormatInt(acknowledged.Load(), 10)) == http.StatusOK {
			acknowledged.Add(1)
		}
	})
	until(t, "some publishes", func() bool { return acknowledged.Load() >= 10 })

	signalled := time.Now()
	server.signal(syscall.SIGTERM)
	server.succeed()
	if took := time.Since(signalled); took > 10*time.Second {
		t.Errorf("the server took %v to stop", took)
	}
	clients.Wait()
	if restarting.Load() != readers {
		t.Errorf("%d of %d readers got close code 1012", restarting.Load(), readers)
	}

	serve(t, dir, "")
	history := records(t, run(t, dir, "tidegate history /count"))
	for n := range int(acknowledged.Load()) {
		if n >= len(history) || history[n].Data != n {
			t.Fatalf("publish %d was acknowledged, and history has %v", n, history)
		}
	}
}

func TestASecondSignalEndsTheServerAtOnce(t *testing.T) {
	t.Parallel()
	server, url := serve(t, t.TempDir(), "--demo")

	// A publish whose body never comes keeps a graceful stop waiting.
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "POST /v1/publish/demo/a HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nExpect: 100-continue\r\n\r\n")
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "100 Continue") {
		t.Fatalf("got %q, %v", line, err)
	}

	server.signal(syscall.SIGTERM)
	until(t, "readiness to fail", func() bool { return call(t.Context(), http.MethodGet, url+"/readyz", "", "") != http.StatusOK })
	server.signal(syscall.SIGTERM)
	if state := server.wait(); state.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("the server ended with %v", state)
	}
}
