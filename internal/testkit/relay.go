package testkit

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Relay forwards loopback TCP connections to a server, and can slow, freeze or cut them.
type Relay struct {
	listener net.Listener
	target   string
	copiers  sync.WaitGroup
	rate     atomic.Int64

	mu     sync.Mutex
	thawed sync.Cond
	frozen bool
	conns  map[net.Conn]bool // nil once closed
}

// NewRelay starts a relay to the given host:port. It is closed with the test.
func NewRelay(t testing.TB, target string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{listener: listener, target: target, conns: make(map[net.Conn]bool)}
	r.thawed.L = &r.mu
	r.copiers.Go(r.accept)
	t.Cleanup(func() {
		_ = listener.Close()
		r.cut(nil)
		r.Freeze(false)
		r.copiers.Wait()
	})
	return r
}

// Addr returns the host:port to dial in place of the target.
func (r *Relay) Addr() string {
	return r.listener.Addr().String()
}

// Throttle limits each direction of each connection to so many bytes a second; zero lifts the limit.
func (r *Relay) Throttle(bytesPerSecond int64) {
	r.rate.Store(bytesPerSecond)
}

// Freeze holds all traffic back without closing anything, or lets it flow again.
func (r *Relay) Freeze(frozen bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frozen = frozen
	r.thawed.Broadcast()
}

// Cut closes the connections that are open now.
func (r *Relay) Cut() {
	r.cut(make(map[net.Conn]bool))
}

func (r *Relay) cut(next map[net.Conn]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.conns {
		_ = c.Close()
	}
	r.conns = next
}

func (r *Relay) accept() {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", r.target)
		if err != nil {
			_ = client.Close()
			continue
		}
		_ = server.(*net.TCPConn).SetReadBuffer(64 << 10)
		r.copiers.Go(func() { r.copy(client, server) })
		r.copiers.Go(func() { r.copy(server, client) })
	}
}

func (r *Relay) copy(to, from net.Conn) {
	defer to.Close()
	defer from.Close()
	r.mu.Lock()
	open := r.conns != nil
	if open {
		r.conns[from] = true
	}
	r.mu.Unlock()

	for buffer := make([]byte, 16<<10); open; {
		n, readErr := from.Read(buffer)
		r.mu.Lock()
		for r.frozen {
			r.thawed.Wait()
		}
		r.mu.Unlock()
		rate := r.rate.Load()
		if rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(rate))
		}
		_, writeErr := to.Write(buffer[:n])
		open = readErr == nil && writeErr == nil
	}
}
