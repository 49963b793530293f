package netio

import (
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/internal/fair"
	"github.com/tidegate/tidegate/internal/push"
	"github.com/tidegate/tidegate/server/admit"
)

// An Owner is the protocol's side of a [Conn]. A session provides all but the last three methods.
type Owner interface {
	admit.Dismisser
	// Payer returns who is charged for the writes that wait.
	Payer() fair.Payer
	// Gather adds one write to out. Only if mayWait does it read the disk.
	Gather(out *push.Buffer, mayWait bool) push.Status
	// Flushed follows the writes of one [Conn.Wake], and wakes the connection again if more is owed.
	Flushed()
	// Abort makes sure that the connection is never woken again, and then cuts it.
	Abort()

	// WriteFailed says that the socket will take nothing more. It aborts the connection, at once or when the reader has ended.
	WriteFailed()
	// ReadLoop is the reader, from when a parked connection can be read until it parks again or ends.
	ReadLoop()
	// Released is called once, when the socket is closed and has neither a reader nor a flusher.
	Released()
}

// What each role adds to [Conn.roles].
const (
	readerRole  = 1
	flusherRole = 2
)

// A Conn is one socket, to be embedded by value. It has at most one reader and at most
// one flusher; both are roles that pass from goroutine to goroutine.
type Conn struct {
	// What a delivery touches comes first, so that it takes few cache lines.
	owner  Owner
	writer *writer
	roles  atomic.Int32  // the sum of those that are held; the last to be given up releases the connection
	payer  atomic.Uint32 // a hash
	cut    atomic.Bool   // the socket closes as soon as it has no flusher

	// Flusher only.
	fd        int        // open while there is a flusher; negative if there is none
	tls       *tlsBuffer // nil without TLS
	gathering gathering

	sent atomic.Int64 // only the flusher adds to it

	// Alive is set at each sign of life, by the flusher and the reader. Whoever looks for one clears it.
	Alive  atomic.Bool
	parked atomic.Bool // the reader has left; whoever clears this starts the next

	group   *Group
	id      uint64
	tcp     net.Conn        // beneath any TLS; closing it never waits
	control syscall.RawConn // nil if it has no descriptor
}

// Adopt finds the socket under raw, and its descriptor if it has one. [Group.Add] or [Conn.Refuse] must follow.
func (c *Conn) Adopt(raw net.Conn, owner Owner) error {
	pooled := admit.SocketOf(raw)
	if pooled != nil {
		pooled.Use() // for good: heartbeats judge its life, and only its flusher may close it under a write
	}
	c.owner, c.tcp, c.fd = owner, raw, -1
	c.Alive.Store(true)
	if secure, ok := raw.(*tls.Conn); ok {
		if c.tls, ok = secure.NetConn().(*tlsBuffer); !ok {
			return errors.New("the listener beneath TLS is not from netio.BeneathTLS")
		}
		c.tls.hold(secure)
		c.tcp = c.tls.Conn
	}
	direct, ok := c.tcp.(syscall.Conn)
	if !ok {
		return nil
	}
	control, err := direct.SyscallConn()
	if err != nil {
		return err
	}
	c.control = control
	return control.Control(func(fd uintptr) { c.fd = int(fd) })
}

// Owner returns the one that c was given with its socket.
func (c *Conn) Owner() Owner {
	return c.owner
}

// Refuse writes a few bytes, for which a new socket has room, and closes it. c must never have been woken.
func (c *Conn) Refuse(frames []byte) {
	out := push.Buffer{Bytes: frames}
	from := c.encrypt(&out, 0)
	_, _ = c.tcp.Write(out.Bytes[from:])
	_ = c.tcp.Close()
}

// Cut closes the socket without a word. The reader and the flusher then fail and leave.
func (c *Conn) Cut() {
	c.cut.Store(true)
	if c.roles.Load() >= flusherRole { // the descriptor's number must not be reused under the flusher, which closes it as it leaves
		_ = c.tcp.SetDeadline(time.Unix(0, 1))
	} else {
		_ = c.tcp.Close()
	}
	c.Resume()
}

// CanPark reports whether the system and the socket allow [Conn.Park] to a reader that has yet to drain it.
func (c *Conn) CanPark() bool {
	return c.Polls() && c.tls == nil // TLS may hold bytes that epoll does not know of
}

// Park gives up the reader's goroutine until more arrives, and reports whether it did.
// [Conn.CanPark] must hold, or the last [Conn.Receive] must have drained the socket.
func (c *Conn) Park() bool {
	c.parked.Store(true)
	return c.group.parking.watch(c.control, c.id) == nil || !c.parked.Swap(false)
}

// Resume starts the reader again, if it is parked.
func (c *Conn) Resume() {
	if c.parked.Swap(false) {
		c.group.readers.add(c.owner)
	}
}

// EndReading gives up the reader's role for good. The socket closes once the frames that wait are out.
func (c *Conn) EndReading() {
	c.leave(readerRole)
}

func (c *Conn) leave(role int32) {
	left := c.roles.Add(-role)
	switch {
	case left == 0:
		_ = c.tcp.Close()
		c.owner.Released()
		c.group.remove(c)
	case left == readerRole && c.cut.Load():
		c.Cut() // which now closes the socket, and finds a reader that has parked since
	}
}
