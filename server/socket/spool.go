package socket

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
)

// Spooled returns the listener to put beneath TLS, so that its WebSockets are written like plain ones.
func Spooled(l net.Listener) net.Listener {
	return spooler{l}
}

type spooler struct{ net.Listener }

func (l spooler) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &spool{Conn: c}, nil
}

// A spool is a socket beneath TLS. Once it carries a WebSocket, it keeps the records that TLS
// writes, for the flusher to send. Encrypting then never waits, and many records take one system call.
type spool struct {
	net.Conn

	mu      sync.Mutex
	above   *tls.Conn // nil until the upgrade
	sealing bool
	records []byte
}

// errSpoolFull stops a peer that keeps asking TLS for answers, such as new keys, and reads none.
var errSpoolFull = errors.New("too many TLS records wait")

func (s *spool) Write(record []byte) (int, error) {
	const mostIdle = 16 << 10
	s.mu.Lock()
	if s.above == nil {
		s.mu.Unlock()
		return s.Conn.Write(record)
	}
	defer s.mu.Unlock()
	if !s.sealing && len(s.records) > mostIdle {
		return 0, errSpoolFull
	}
	s.records = append(s.records, record...)
	return len(record), nil
}

// NetConn returns the socket beneath, as that of [tls.Conn] does.
func (s *spool) NetConn() net.Conn {
	return s.Conn
}

func (s *spool) hold(above *tls.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.above = above
}

// seal appends to dst the records that wait, and those that carry frames.
func (s *spool) seal(dst, frames []byte) ([]byte, error) {
	s.mu.Lock()
	s.records, s.sealing = append(dst, s.records...), true
	s.mu.Unlock()

	_, err := s.above.Write(frames)

	s.mu.Lock()
	defer s.mu.Unlock()
	dst, s.records, s.sealing = s.records, nil, false
	return dst, err
}
