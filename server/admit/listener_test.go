package admit

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// failing is a listener whose system has no memory for sockets, until it is closed.
type failing struct {
	net.Listener
	until time.Time
	tries int
}

func (f *failing) Accept() (net.Conn, error) {
	f.tries++
	if time.Now().After(f.until) || f.tries > 1e6 {
		return nil, net.ErrClosed
	}
	return nil, &net.OpError{Op: "accept", Err: syscall.ENOBUFS}
}

func TestFailingAcceptNeitherEndsTheServerNorSpinsNorFloodsTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		inner := &failing{until: time.Now().Add(90 * time.Second)}
		_, err := NewPool(1).Listener(inner, slog.New(slog.NewTextHandler(&log, nil))).Accept()
		if !errors.Is(err, net.ErrClosed) || inner.tries > 2000 || strings.Count(log.String(), "\n") != 2 {
			t.Errorf("after %d tries: %v\n%.1000s", inner.tries, err, log.String())
		}
	})
}

func TestLongestIdleSocketMakesRoom(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := NewPool(3).Listener(inner, slog.New(slog.DiscardHandler))
	defer l.Close()
	accept := func() *Socket {
		peer, dialErr := net.Dial("tcp", l.Addr().String())
		conn, err := l.Accept()
		if err := errors.Join(dialErr, err); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = peer.Close(), conn.Close() })
		return SocketOf(conn)
	}

	busy, answered, longestIdle := accept(), accept(), accept()
	busy.Use()
	answered.Use()
	longestIdle.Use()
	longestIdle.Done()
	answered.Done()
	accept()
	if got := [3]bool{busy.Use(), answered.Use(), longestIdle.Use()}; got != [3]bool{true, true, false} {
		t.Errorf("open: %v", got)
	}
}

func TestOnlyASocketOfHTTP2ReadsAhead(t *testing.T) {
	const (
		preface  = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
		settings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		get      = "\x00\x00\x03\x01\x05\x00\x00\x00\x01\x82\x86\x84" // GET, http and /, from the static table
	)
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	pool, readsAhead := NewPool(10), make(chan bool, 1)
	web := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		readsAhead <- r.Context().Value(socketKey{}).(*Socket).ahead.Load() != nil
	})}
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetUnencryptedHTTP2(true)
	pool.Guard(web)
	defer web.Close()
	go func() { _ = web.Serve(pool.Listener(inner, slog.New(slog.DiscardHandler))) }()

	for request, want := range map[string]bool{
		preface + settings + get:            true,
		"GET / HTTP/1.1\r\nHost: x\r\n\r\n": false,
		"PRI * HTTP/2.0\r\nHost: x\r\n\r\n": false,
	} {
		conn, err := net.Dial("tcp", inner.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.WriteString(conn, request); err != nil {
			t.Fatal(err)
		}
		if got := <-readsAhead; got != want {
			t.Errorf("%q: reads ahead is %v", request, got)
		}
		_ = conn.Close()
	}
}

func TestOnePayersTricklingUploadsMakeRoomAndAnothersDoesNot(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer inner.Close()
	pool := NewPool(10)
	pool.stalled.grace = time.Hour
	var uploads []*upload
	for _, name := range append([]string{"other"}, slices.Repeat([]string{"greedy"}, 9)...) {
		conn, err := net.Dial("tcp", inner.Addr().String())
		if err != nil || !pool.room.TryAcquire(1) {
			t.Fatal(err)
		}
		u := &upload{ReadCloser: io.NopCloser(strings.NewReader("12")), socket: pool.adopt(conn), payer: user(name).Payer()}
		defer u.socket.Close()
		if _, err := u.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		u.socket.Await() // as its next read does
		uploads = append(uploads, u)
	}
	if pool.closeUnused() {
		t.Error("one was closed before its time")
	}
	for _, u := range uploads {
		u.began = u.began.Add(-time.Hour)
	}
	if !pool.closeUnused() || pool.closeUnused() || !uploads[0].socket.Use() || uploads[1].socket.Use() {
		t.Error("it was not just the greedy payer's oldest that was closed")
	}
}

func TestOnlyFreeRoomIsSetAside(t *testing.T) {
	p := NewPool(4)
	if err := errors.Join(p.reserve(t.Context(), 2), p.SetAside(2), p.SetAside(2)); err != nil {
		t.Fatal(err)
	}
	if p.SetAside(3) == nil || p.room.TryAcquire(1) {
		t.Error("a full pool had room")
	}
	if p.SetAside(0) != nil || !p.room.TryAcquire(2) {
		t.Error("what was set aside did not come back")
	}
}
