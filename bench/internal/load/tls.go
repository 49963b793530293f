package load

import (
	"net"
	"os"
)

// A fedConn is beneath a client's TLS. Once it is fed, TLS reads only what it has been given. One system
// call can so take many records, where TLS by itself would make one or two for each.
type fedConn struct {
	net.Conn
	fed     bool
	pending []byte
}

// feed gives TLS bytes to read, which it must take before the next call.
func (c *fedConn) feed(records []byte) {
	c.fed, c.pending = true, records
}

// Read fails with a timeout when nothing is pending, since TLS reads on after that.
func (c *fedConn) Read(p []byte) (int, error) {
	switch {
	case !c.fed:
		return c.Conn.Read(p)
	case len(c.pending) == 0:
		return 0, os.ErrDeadlineExceeded
	}
	n := copy(p, c.pending)
	c.pending = c.pending[n:]
	return n, nil
}
