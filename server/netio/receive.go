package netio

import (
	"errors"
	"time"
)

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
	case !c.Polls():
		return c.Await(p)
	case c.tls == nil:
		n, err = readNow(c.control, p)
		drained = err == nil && n < len(p)
	default:
		n, err = c.tls.receive(c.control, p)
	}
	if errors.Is(err, errDrained) {
		return n, true, nil
	}
	return n, drained, err
}

// Await is [Conn.Receive], but waits for at least one byte.
func (c *Conn) Await(p []byte) (n int, drained bool, err error) {
	if c.tls != nil {
		n, err = c.tls.above.Read(p)
		return n, false, err
	}
	n, err = c.tcp.Read(p)
	return n, err == nil && n < len(p) && c.Polls(), err
}

// StopReading makes every read fail, also one that is waiting. The socket stays open for the last frames.
func (c *Conn) StopReading() {
	_ = c.tcp.SetReadDeadline(time.Unix(0, 1))
}

// Unread reports whether the socket is known to have something that the reader has yet to take.
func (c *Conn) Unread() bool {
	return c.Polls() && readable(c.control)
}

// Reading reports whether the reader is known to have work: it is not parked, or something has arrived since.
func (c *Conn) Reading() bool {
	return c.Unread() || c.Polls() && !c.parked.Load()
}
