package admit

import (
	"bufio"
	"container/list"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidegate/tidegate/internal/fair"
)

// A Pool bounds a number of sockets. When it is full, it makes room by closing one that
// nobody is using, and otherwise has the newcomer wait.
type Pool struct {
	room    *semaphore.Weighted
	waiters atomic.Int32
	aside   int // see SetAside

	mu      sync.Mutex           // also guards the state of its sockets
	idle    unused               // the peer owes nothing, as after an answer
	stalled unused               // the peer owes a handshake or a request, or the rest of one
	uploads fair.Ledger[*upload] // bodies that have come in parts, and are not yet whole
}

// unused is sockets that wait for their peers, the longest silent first.
type unused struct {
	sockets list.List
	grace   time.Duration // for which one is safe, so that a crowd does not push itself out
}

// NewPool returns a pool of the given number of descriptors.
func NewPool(size int) *Pool {
	return &Pool{
		room: semaphore.NewWeighted(int64(size)),
		idle: unused{grace: 250 * time.Millisecond}, stalled: unused{grace: 1500 * time.Millisecond},
	}
}

// SetAside keeps n of the pool's descriptors for another use, in place of those that it kept before.
// It fails, and changes nothing, if sockets are using them. One goroutine at a time may call it.
func (p *Pool) SetAside(n int) error {
	more := int64(n - p.aside)
	switch {
	case more < 0:
		p.room.Release(-more)
	case more > 0 && !p.room.TryAcquire(more):
		return fmt.Errorf("webhooks and bridges need %d open files, which clients are using; retry when fewer are connected, or restart", n)
	}
	p.aside = n
	return nil
}

// Crowded reports whether a socket waits for room. Those that have it should then not be kept for another request.
func (p *Pool) Crowded() bool {
	return p.waiters.Load() > 0
}

// reserve takes room for n descriptors, unless ctx ends first.
func (p *Pool) reserve(ctx context.Context, n int64) error {
	const lookAgain = 25 * time.Millisecond
	for !p.room.TryAcquire(n) {
		if p.closeUnused() {
			continue
		}
		waiting, cancel := context.WithTimeout(ctx, lookAgain)
		p.waiters.Add(1)
		err := p.room.Acquire(waiting, n)
		p.waiters.Add(-1)
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
	return nil
}

// closeUnused closes the socket that will be missed least, and reports whether there was one.
func (p *Pool) closeUnused() bool {
	p.mu.Lock()
	s := p.idle.overdue()
	if s == nil {
		s = p.stalled.overdue()
	}
	if s == nil {
		s = p.overdueUpload()
	}
	if s != nil {
		s.retire()
	}
	p.mu.Unlock()
	if s != nil {
		_ = s.release() // whoever reads it finds out
	}
	return s != nil
}

func (u *unused) overdue() *Socket {
	first := u.sockets.Front()
	if first != nil && time.Since(first.Value.(*Socket).since) >= u.grace {
		return first.Value.(*Socket)
	}
	return nil
}

// A Socket is a connection that counts in a [Pool]. The pool may close it unless it is in use.
type Socket struct {
	*net.TCPConn
	pool  *Pool
	users atomic.Int32                 // changes under the pool's lock
	ahead atomic.Pointer[bufio.Reader] // nil for most; see readAhead

	// Guarded by the pool.
	closed bool
	among  *unused // nil while it is in use
	place  *list.Element
	since  time.Time
}

// SocketOf returns the socket beneath any layers, such as TLS, or nil if conn is in no pool.
func SocketOf(conn net.Conn) *Socket {
	for {
		switch c := conn.(type) {
		case *Socket:
			return c
		case interface{ NetConn() net.Conn }:
			conn = c.NetConn()
		default:
			return nil
		}
	}
}

// Use keeps the pool from closing s until [Socket.Done], and reports whether it is still open. Uses may overlap.
func (s *Socket) Use() bool {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.users.Add(1)
	s.unlist()
	return !s.closed
}

// Done ends a use, after which the peer owes nothing.
func (s *Socket) Done() {
	s.leave(&s.pool.idle)
}

// Await ends a use, to wait for something that the peer owes.
func (s *Socket) Await() {
	s.leave(&s.pool.stalled)
}

func (s *Socket) leave(among *unused) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.users.Add(-1)
	s.relist(among)
}

// Read notes the sign of life of a socket that is not in use.
func (s *Socket) Read(p []byte) (n int, err error) {
	ahead := s.ahead.Load()
	if ahead != nil {
		n, err = ahead.Read(p)
	} else {
		n, err = s.TCPConn.Read(p)
	}
	if n > 0 && s.users.Load() == 0 {
		s.pool.mu.Lock()
		s.relist(&s.pool.stalled)
		s.pool.mu.Unlock()
	}
	return n, err
}

// readAhead is for HTTP/2 without TLS, which would make two system calls for each frame.
// No socket that can still be upgraded may have it, since the reader of such a connection goes past the buffer.
func (s *Socket) readAhead() {
	if s.ahead.Load() == nil {
		s.ahead.CompareAndSwap(nil, bufio.NewReader(s.TCPConn))
	}
}

// Close gives the socket's room back.
func (s *Socket) Close() error {
	s.pool.mu.Lock()
	wasClosed := s.closed
	s.retire()
	s.pool.mu.Unlock()
	if wasClosed {
		return net.ErrClosed
	}
	return s.release()
}

// release follows the first retire, outside the pool's lock.
func (s *Socket) release() error {
	defer s.pool.room.Release(1)
	return s.TCPConn.Close()
}

// The callers of retire, relist and unlist hold the pool's lock.

func (s *Socket) retire() {
	s.closed = true
	s.unlist()
}

func (s *Socket) relist(among *unused) {
	s.unlist()
	if s.users.Load() == 0 && !s.closed {
		s.among, s.place, s.since = among, among.sockets.PushBack(s), time.Now()
	}
}

func (s *Socket) unlist() {
	if s.among != nil {
		s.among.sockets.Remove(s.place)
		s.among, s.place = nil, nil
	}
}

// adopt returns the socket, in use, of a TCP connection for which room is reserved.
func (p *Pool) adopt(conn net.Conn) *Socket {
	s := &Socket{TCPConn: conn.(*net.TCPConn), pool: p}
	s.users.Store(1)
	return s
}
