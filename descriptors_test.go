//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/testkit"
)

// patientServer never closes a connection for being slow, so only want of room can.
const patientServer = `
auth: {anonymous: {publish: [/**], subscribe: [/**]}}
limits: {header_timeout: 1h, body_timeout: 1h}
`

// serveWithin starts a server that may have so many files open, and returns it with its address.
func serveWithin(t *testing.T, dir string, files int, settings string) (*process, string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, "tidegate.yaml"), []byte(patientServer+settings), 0o600); err != nil {
		t.Fatal(err)
	}
	p := start(t, dir, fmt.Sprintf(`sh -c 'ulimit -n %d && exec tidegate serve --listen 127.0.0.1:0 --config tidegate.yaml'`, files))
	return p, p.await(&p.stdout, `127\.0\.0\.1:\d+`)
}

// crowd opens connections that send text and then nothing, until leave is called.
func crowd(t *testing.T, n int, address, text string) (leave func()) {
	t.Helper()
	var conns []net.Conn
	leave = func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}
	t.Cleanup(leave)
	for range n {
		conn, err := net.DialTimeout("tcp", address, patience)
		if err != nil {
			t.Fatal(err)
		}
		conns = append(conns, conn)
		if _, err := io.WriteString(conn, text); err != nil {
			t.Fatal(err)
		}
	}
	return leave
}

func mustCall(t *testing.T, method, url, token, body string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if status := call(ctx, method, url, token, body); status/100 != 2 {
		t.Fatalf("%s %s got %d", method, url, status)
	}
}

// stopQuietly wants a clean stop, and a log of a few lines without any want of descriptors.
func stopQuietly(t *testing.T, server *process) {
	t.Helper()
	server.signal(syscall.SIGTERM)
	server.succeed()
	if log := server.stderr.String(); server.stderr.lines() > 20 || strings.Contains(log, "too many open files") {
		t.Errorf("the log has %d lines:\n%.2000s", server.stderr.lines(), log)
	}
}

func TestIdleSocketsKeepNeitherPublishersNorTheStoreOut(t *testing.T) {
	for name, text := range map[string]string{
		"keep-alive":   "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n",
		"silent":       "",
		"half headers": "GET /healthz HTTP/1.1\r\nHo",
		"half a body":  "POST /v1/publish/a HTTP/1.1\r\nHost: a\r\nContent-Length: 10\r\n\r\n1",
	} {
		t.Run(name, func(t *testing.T) {
			server, address := serveWithin(t, t.TempDir(), 1024, "")
			leave := crowd(t, 1100, address, text)
			mustCall(t, http.MethodGet, "http://"+address+"/readyz", "", "")
			for range 8 { // enough for the store to begin new files
				mustCall(t, http.MethodPost, "http://"+address+"/v1/publish/a", "", strings.Repeat("x", 400<<10))
			}
			leave()
			stopQuietly(t, server)
		})
	}
}

func TestUnfinishedHandshakesKeepNobodyOutAndFillNoLog(t *testing.T) {
	dir := t.TempDir()
	if err := testkit.Certify(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), "127.0.0.1"); err != nil {
		t.Fatal(err)
	}
	server, address := serveWithin(t, dir, 1024, "tls: {cert_file: cert.pem, key_file: key.pem}")
	leave := crowd(t, 1100, address, "\x16\x03\x01\x02\x00\x01")
	run(t, dir, "tidegate pub /a 1 --config tidegate.yaml")
	leave()
	stopQuietly(t, server)
}

func TestWebSocketsLeaveRoomForRequestsAndAreNotClosedForIt(t *testing.T) {
	server, address := serveWithin(t, t.TempDir(), 256, "")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	hears := func(ws *websocket.Conn, text string) bool {
		for {
			if _, frame, err := ws.Read(ctx); err != nil || strings.Contains(string(frame), text) {
				return err == nil
			}
		}
	}
	var admitted []*websocket.Conn
	for range 300 {
		ws, _, err := websocket.Dial(ctx, "ws://"+address+"/v1/ws", nil) //nolint:bodyclose // Dial closes it
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = ws.CloseNow() })
		if ws.Write(ctx, websocket.MessageText, []byte(`{"op":"subscribe","id":1,"subject":"/a"}`)) == nil && hears(ws, "synced") {
			admitted = append(admitted, ws)
		}
	}
	if len(admitted) != 104 {
		t.Errorf("%d WebSockets got in", len(admitted))
	}

	leave := crowd(t, 60, address, "")
	mustCall(t, http.MethodPost, "http://"+address+"/v1/publish/a", "", "still here")
	for _, ws := range admitted {
		if !hears(ws, "still here") {
			t.Fatal("a WebSocket was closed")
		}
		_ = ws.CloseNow()
	}
	leave()
	stopQuietly(t, server)
}

func TestWebhooksKeepWithinTheirSocketsAndAllDeliver(t *testing.T) {
	const consumers, messages = 10, 32 // which would all be sent at once
	var underWay, most, delivered atomic.Int32
	published := make(chan struct{})
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if n := underWay.Add(1); n > most.Load() {
			most.Store(n)
		}
		defer underWay.Add(-1)
		select {
		case <-published:
			delivered.Add(1)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(endpoint.Close)

	dir := t.TempDir()
	server, address := serveWithin(t, dir, 256, "webhooks: {allowed_urls: ['"+endpoint.URL+"']}")
	admin := strings.TrimSpace(run(t, dir, "tidegate token --admin"))
	for i := range consumers {
		mustCall(t, http.MethodPut, fmt.Sprintf("http://%s/v1/consumers/c%d", address, i), admin,
			`{"subject":"/hooked","max_attempts":1,"ordered":false,"ack_timeout_ms":600000,"webhook":{"url":"`+endpoint.URL+`"}}`)
	}
	for range messages {
		mustCall(t, http.MethodPost, "http://"+address+"/v1/publish/hooked", "", "1")
	}
	until(t, "the webhooks' sockets to be taken", func() bool { return underWay.Load() >= 30 })
	for range 8 {
		mustCall(t, http.MethodPost, "http://"+address+"/v1/publish/a", "", strings.Repeat("x", 400<<10))
	}
	close(published)
	until(t, "every delivery", func() bool { return delivered.Load() >= consumers*messages })
	if most.Load() > 32 {
		t.Errorf("%d requests were under way at once", most.Load())
	}
	stopQuietly(t, server)
}

func TestLimitOfOpenFilesThatIsTooLowIsRefused(t *testing.T) {
	server := start(t, t.TempDir(), `sh -c 'ulimit -n 100 && exec tidegate serve --listen 127.0.0.1:0'`)
	server.await(&server.stderr, "the limit of open files is 100, and a server needs 256")
	if server.wait().Success() {
		t.Error("it exited as if all were well")
	}
}
