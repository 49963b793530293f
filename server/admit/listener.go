package admit

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

// A listener keeps its sockets in a pool. While that is full, newcomers wait in the kernel's queue.
type listener struct {
	net.Listener
	pool *Pool
	log  *slog.Logger

	open context.Context
	stop context.CancelFunc

	// Accept only.
	queued              time.Duration // about how long newcomers have been in the kernel's queue
	logFull, logFailure rate.Sometimes
}

// Listener returns one whose sockets count in p. inner must be of TCP, and the server must use [Pool.Guard].
func (p *Pool) Listener(inner net.Listener, log *slog.Logger) net.Listener {
	l := &listener{Listener: inner, pool: p, log: log}
	l.open, l.stop = context.WithCancel(context.Background())
	l.logFull.Interval, l.logFailure.Interval = time.Minute, time.Minute
	return l
}

// Accept fails only once the listener is closed. It takes a connection before it makes
// room, so that none is closed for a newcomer who never comes.
func (l *listener) Accept() (net.Conn, error) {
	began := time.Now()
	conn, err := l.next()
	if err != nil {
		return nil, err
	}
	arrived := time.Now()
	l.queued = max(l.queued-arrived.Sub(began), 0)
	if !l.pool.room.TryAcquire(1) {
		l.logFull.Do(func() {
			l.log.Warn("the limit of open files is reached, so idle connections are closed to let new ones in; raise the limit")
		})
		if l.pool.reserve(l.open, 1) != nil {
			return nil, errors.Join(net.ErrClosed, conn.Close())
		}
		l.queued = min(l.queued+time.Since(arrived), l.pool.stalled.grace)
	}

	// A busy client may take a while to send its request. One that has queued has had that
	// while, and giving it to each again would let a silent crowd hold up those behind it.
	s := l.pool.adopt(conn)
	if l.queued < l.pool.stalled.grace/2 {
		s.Await()
	} else {
		s.Done()
	}
	return s, nil
}

// next outlasts a system that is short of descriptors or memory.
func (l *listener) next() (net.Conn, error) {
	const pause = 50 * time.Millisecond
	for {
		conn, err := l.Listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		l.logFailure.Do(func() { l.log.Error("cannot accept connections, and will keep trying", "error", err) })
		if !l.pool.closeUnused() {
			time.Sleep(pause)
		}
	}
}

func (l *listener) Close() error {
	l.stop()
	return l.Listener.Close()
}

type socketKey struct{}

// Guard has web keep a socket of the pool in use while it answers a request, except while it waits for the body.
func (p *Pool) Guard(web *http.Server) {
	web.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, socketKey{}, SocketOf(conn))
	}
	next := web.Handler
	web.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := r.Context().Value(socketKey{}).(*Socket)
		defer s.Done()
		if !s.Use() {
			return // nothing may take effect that cannot be answered
		}
		if p.Crowded() {
			w.Header().Set("Connection", "close")
		}
		if r.ProtoMajor == 2 && r.TLS == nil && r.Method != "PRI" { // after a garbled preface, the socket goes on as HTTP/1
			s.readAhead()
		}
		if r.ContentLength != 0 {
			r = new(*r) // net/http goes by the type of the body in its own
			body := &upload{ReadCloser: r.Body, socket: s, shared: r.ProtoMajor > 1}
			defer body.end()
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

// Keep keeps the pool from closing a request's socket until done is called, even while the request waits for its body.
func Keep(r *http.Request) (done func()) {
	s := r.Context().Value(socketKey{}).(*Socket)
	s.Use()
	return s.Done
}

// Spare lets the pool take a request's socket for idle until reclaim is called. The request must have been read.
func Spare(request context.Context) (reclaim func()) {
	s := request.Value(socketKey{}).(*Socket)
	s.Done()
	return func() { s.Use() }
}

// AwaitReader lets the pool take a request's socket for stalled, if its answer is slow to leave, until done is called.
func AwaitReader(request context.Context) (done func()) {
	s := request.Value(socketKey{}).(*Socket)
	s.Await()
	return func() { s.Use() }
}
