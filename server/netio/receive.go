package netio

import "errors"

// errDrained is a timeout, since that is the one failure after which TLS reads on.
var errDrained error = drainedError{}

type drainedError struct{}

func (drainedError) Error() string   { return "nothing more has arrived" }
func (drainedError) Timeout() bool   { return true }
func (drainedError) Temporary() bool { return true }

// Polls reports whether [Conn.Receive] returns without waiting.
func (c *Conn) Polls() bool {
	return c.group.parking != nil && c.control != nil
}

// Receive reads what has arrived, through TLS if there is that. It may return bytes together with an error.
// If it has drained the socket, the reader may park, under TLS too. Unless [Conn.Polls], it waits and never drains.
func (c *Conn) Receive(p []byte) (n int, drained bool, err error) {
	switch {
	case !c.Polls() && c.tls == nil:
		n, err = c.tcp.Read(p)
	case !c.Polls():
		n, err = c.tls.above.Read(p)
	case c.tls == nil:
		n, err = readNow(c.control, p)
		drained = err == nil && n < len(p)
	default:
		c.tls.polled = true
		for more := 0; n < len(p) && err == nil; n += more {
			more, err = c.tls.above.Read(p[n:])
		}
	}
	if errors.Is(err, errDrained) {
		return n, true, nil
	}
	return n, drained, err
}

// Unread reports whether the socket is known to have something that the reader has yet to take.
func (c *Conn) Unread() bool {
	return c.Polls() && readable(c.control)
}

// Reading reports whether the reader is known to have work: it is not parked, or something has arrived since.
func (c *Conn) Reading() bool {
	return c.Unread() || c.Polls() && !c.parked.Load()
}
