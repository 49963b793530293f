package socket

import (
	"sync"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/internal/protocol"
)

const (
	writeBytes = 64 << 10 // a write ends at the first frame that reaches this
	mixedBytes = 16 << 10 // the same, where an urgent frame may have to wait for the write to end
	lifeBytes  = 16 << 10 // a peer that takes this much is alive, even if its pong is stuck behind more
)

var buffers = sync.Pool{New: func() any { return newBuffer() }}

func newBuffer() *protocol.Buffer {
	return &protocol.Buffer{Limit: writeBytes, Framing: textFrames{}}
}

func borrowBuffer() *protocol.Buffer {
	out := buffers.Get().(*protocol.Buffer)
	out.Bytes, out.Limit = out.Bytes[:0], writeBytes
	return out
}

// queue adds frames to the answers. The caller holds mu.
func (c *conn) queue(frames []byte) {
	if !c.closing {
		c.answers = append(c.answers, frames...)
		c.needFlush()
	}
}

// send queues one frame.
func (c *conn) send(frame any) {
	encoded := textFrame(frame)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue(encoded)
}

// Wake gives the channel a turn.
func (ch *channel) Wake() {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	ch.conn.enqueue(ch)
}

// enqueue has ch wait for its turn. One that is still being opened gets it afterwards. The caller holds mu.
func (c *conn) enqueue(ch *channel) {
	if ch.source != nil && !c.closing {
		c.turns.add(ch)
		c.needFlush()
	}
}

func (c *conn) needFlush() {
	if !c.flushing {
		c.flushing = true
		c.sweeper.add(c)
	}
}

// nextTurn moves the answers to out and, if another turn is wanted, returns the channel
// whose turn it is. Both happen under one lock, so that a subscription's frames
// come after its subscribed and before its unsubscribed.
func (c *conn) nextTurn(out *protocol.Buffer, first bool) (ch *channel, full bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.answers) > 0 {
		if first {
			out.Limit += len(c.answers) // or a stream of answers would leave the channels no room
		}
		out.Bytes, c.answers = append(out.Bytes, c.answers...), nil
		c.room.Broadcast()
	}
	if c.turns.empty() || c.closing {
		return nil, false
	}
	if out.Room() <= 0 {
		return nil, true
	}
	return c.turns.take(), false
}

// gather adds to out one write of what the connection is owed, taking its channels in turn. It
// returns what the connection needs next. Only if mayWait does it read the disk.
func (c *conn) gather(out *protocol.Buffer, mayWait bool) fanout.Status {
	const mostTurns = 64 // a turn is bounded, but may add nothing
	start := len(out.Bytes)
	if out.Limit = start + writeBytes; c.mixed.Load() {
		out.Limit = start + mixedBytes
	}
	for range mostTurns {
		ch, full := c.nextTurn(out, len(out.Bytes) == start)
		if full {
			break
		}
		if ch == nil {
			return fanout.Idle
		}
		before := len(out.Bytes)
		status := ch.source.Drain(out)
		if status != fanout.Idle {
			ch.Wake()
		}
		if status == fanout.NeedsDisk {
			if !mayWait {
				return status
			}
			c.fetch(ch, out)
		}
		c.turns.charge(ch, len(out.Bytes)-before)
	}
	return fanout.Ready
}

func (c *conn) fetch(ch *channel, out *protocol.Buffer) {
	if err := ch.source.(*fanout.Subscription).Fetch(out); err != nil {
		c.hub.log.Error("replay failed", "error", err)
		c.close(protocol.CloseOverloaded, err)
	}
}

// seal makes the frames in out, from start on, fit for the socket. It returns where those bytes start.
func (c *conn) seal(out *protocol.Buffer, start int) int {
	end := len(out.Bytes)
	if c.spool == nil || start == end {
		return start
	}
	var err error
	if out.Bytes, err = c.spool.seal(out.Bytes, out.Bytes[start:]); err != nil {
		c.cut()
	}
	return end
}

// flushSlowly is the flusher of a connection that must wait, for its peer or for the disk.
// It lasts until the connection has caught up.
func (c *conn) flushSlowly(rest []byte, status fanout.Status) {
	defer c.endFlush()
	if !c.write(rest, 0) || status == fanout.Idle {
		return
	}
	out := borrowBuffer()
	defer buffers.Put(out)
	for status != fanout.Idle {
		out.Bytes = out.Bytes[:0]
		status = c.gather(out, true)
		c.hub.gateway.Counters.Delivered.Add(out.Messages)
		from := c.seal(out, 0)
		if out.Messages = 0; !c.write(out.Bytes, from) {
			return
		}
	}
}

// write waits until the socket has taken data[from:]. If it never will, write cuts the connection and reports false.
func (c *conn) write(data []byte, from int) bool {
	defer c.hub.door.Outbound.Hold(c, cap(data))()
	for data = data[from:]; len(data) > 0; {
		n, err := c.tcp.Write(data[:min(len(data), lifeBytes)])
		if err != nil {
			c.cut()
			return false
		}
		c.wrote(n)
		data = data[n:]
	}
	return true
}

func (c *conn) wrote(n int) {
	if c.written += n; c.written >= lifeBytes {
		c.written = 0
		c.alive.Store(true)
	}
}

// endFlush gives up the flusher's role, or passes it to the sweeper if more is owed.
func (c *conn) endFlush() {
	c.mu.Lock()
	c.flushing = false
	if len(c.answers) > 0 || !c.turns.empty() && !c.closing {
		c.needFlush()
	}
	last, severed := !c.flushing && c.readerGone, c.severed
	c.mu.Unlock()
	if last {
		c.release()
	} else if severed {
		_ = c.tcp.Close()
		c.resumeReading() // it may have parked since the cut
	}
}
