package netio

import (
	"sync"

	"github.com/tidegate/tidegate/internal/push"
)

// lifeBytes is how much a peer must take to count as alive, even if its pong is stuck behind more.
const lifeBytes = 16 << 10

var buffers = sync.Pool{New: func() any { return new(push.Buffer) }}

// Wake has a writer gather and write. It must not be called again before [Owner.Flushed].
func (c *Conn) Wake() {
	c.roles.Add(flusherRole)
	c.writer.add(c)
}

// endFlush gives up the flusher's role, or passes it to the writer if more is owed.
func (c *Conn) endFlush() {
	c.owner.Flushed()
	c.leave(flusherRole)
}

// encrypt makes the frames in out, from start on, fit for the socket. It returns where those bytes start.
func (c *Conn) encrypt(out *push.Buffer, start int) int {
	end := len(out.Bytes)
	if c.tls == nil || start == end {
		return start
	}
	var err error
	if out.Bytes, err = c.tls.encrypt(out.Bytes, out.Bytes[start:]); err != nil {
		c.owner.Abort()
	}
	return end
}

// flushSlowly is the flusher of a connection that must wait, for its peer or for the disk.
// It lasts until the connection has caught up.
func (c *Conn) flushSlowly(rest []byte, status push.Status) {
	defer c.endFlush()
	if !c.write(rest, 0) || status == push.Idle {
		return
	}
	out := buffers.Get().(*push.Buffer)
	defer buffers.Put(out)
	for status != push.Idle {
		out.Bytes, out.Messages = out.Bytes[:0], 0
		status = c.owner.Gather(out, true)
		c.writer.counters.Delivered.Add(out.Messages)
		from := c.encrypt(out, 0)
		if !c.write(out.Bytes, from) {
			return
		}
	}
}

// write waits until the socket has taken data[from:]. If it never will, write tells the owner and reports false.
func (c *Conn) write(data []byte, from int) bool {
	if from == len(data) {
		return true
	}
	defer c.group.outbound.Hold(c.owner, c.owner.Payer(), cap(data))()
	for data = data[from:]; len(data) > 0; {
		n, err := c.tcp.Write(data[:min(len(data), lifeBytes)])
		if err != nil {
			c.owner.WriteFailed()
			return false
		}
		c.wrote(n)
		data = data[n:]
	}
	return true
}

// CloseWrite tells the peer that nothing more will come. Only [Owner.Flushed] may call it.
//
// A socket that is closed with bytes unread sends a reset, which may cost the peer the last ones that it
// was sent. So a protocol without a closing handshake calls this, and reads on until the peer has closed too.
func (c *Conn) CloseWrite() {
	if c.tls != nil {
		alert := c.tls.closeNotify()
		if len(alert) > 0 && c.fd >= 0 {
			writeNow(c.fd, alert)
		}
	}
	half, ok := c.tcp.(interface{ CloseWrite() error })
	if ok {
		_ = half.CloseWrite()
	}
}

func (c *Conn) wrote(n int) {
	sent := c.sent.Add(int64(n))
	if sent/lifeBytes != (sent-int64(n))/lifeBytes {
		c.Alive.Store(true)
	}
}

// Sent returns the bytes that the socket has taken since it was adopted, with the framing of TLS if it has that.
func (c *Conn) Sent() int64 {
	return c.sent.Load()
}
