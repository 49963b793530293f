package netio

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
)

// BeneathTLS returns the listener to put beneath TLS, so that its connections are written like plain ones.
func BeneathTLS(l net.Listener) net.Listener {
	return tlsListener{l}
}

type tlsListener struct{ net.Listener }

func (l tlsListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &tlsBuffer{Conn: c}, nil
}

// A tlsBuffer is a socket beneath TLS. Once a [Conn] has adopted it, it keeps the records that TLS
// writes, for the flusher to send. Encrypting then never waits, and many records take one system call.
type tlsBuffer struct {
	net.Conn

	mu         sync.Mutex
	above      *tls.Conn // nil until it is adopted
	encrypting bool
	records    []byte

	input tlsInput
}

// errTLSBufferFull stops a peer that keeps asking TLS for answers, such as new keys, and reads none.
var errTLSBufferFull = errors.New("too many TLS records wait")

func (b *tlsBuffer) Write(record []byte) (int, error) {
	const maxIdleBytes = 16 << 10
	b.mu.Lock()
	if b.above == nil {
		b.mu.Unlock()
		return b.Conn.Write(record)
	}
	defer b.mu.Unlock()
	if !b.encrypting && len(b.records) > maxIdleBytes {
		return 0, errTLSBufferFull
	}
	b.records = append(b.records, record...)
	return len(record), nil
}

// closeNotify returns the records that end what TLS sends.
func (b *tlsBuffer) closeNotify() []byte {
	_ = b.above.CloseWrite()
	b.mu.Lock()
	defer b.mu.Unlock()
	records := b.records
	b.records = nil
	return records
}

// NetConn returns the socket beneath, as that of [tls.Conn] does.
func (b *tlsBuffer) NetConn() net.Conn {
	return b.Conn
}

func (b *tlsBuffer) hold(above *tls.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.above = above
}

// encrypt appends to dst the records that wait, and those that carry frames.
func (b *tlsBuffer) encrypt(dst, frames []byte) ([]byte, error) {
	b.mu.Lock()
	b.records, b.encrypting = append(dst, b.records...), true
	b.mu.Unlock()

	_, err := b.above.Write(frames)

	b.mu.Lock()
	defer b.mu.Unlock()
	dst, b.records, b.encrypting = b.records, nil, false
	return dst, err
}
