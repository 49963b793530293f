package mqtt

import (
	"context"
	"sync"

	"github.com/tidegate/tidegate/server/mqtt/packet"
	"github.com/tidegate/tidegate/server/session"
)

// A reader is the state of the goroutine that reads a connection.
type reader struct {
	inflow   inflow
	drained  bool // the last read left nothing in the socket
	ended    bool // nothing that arrives from now on is MQTT
	finished bool // the session has been closed
}

// A readBuffer is held only for the moment of a read.
type readBuffer [32 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// ReadLoop serves the client until the connection ends, the reader can park, or another goroutine has become the reader.
func (c *conn) ReadLoop() {
	if !c.reader.finished {
		if !c.readRequests() {
			return
		}
		c.reader.finished = true
		c.reader.inflow.drop()
		c.finish()
	}
	c.linger()
}

// readRequests reports whether there will be no more of them. If not, its goroutine is no longer the reader.
func (c *conn) readRequests() (ended bool) {
	r := &c.reader
	for {
		c.Requests.AwaitRoom()
		if c.over.Load() {
			return true
		}
		request, ok := c.nextRequest()
		switch {
		case ok:
			c.liveness.served()
			if !c.Requests.Do(request) {
				return false
			}
			continue
		case r.ended:
			return true
		}
		c.liveness.listen(len(r.inflow.bytes) > 0)
		if r.drained || !c.socket.Polls() {
			r.inflow.trim()
		}
		if r.drained && c.park() {
			return false
		}
		c.read()
	}
}

func (c *conn) park() bool {
	c.reader.drained = false
	parked := c.socket.Park()
	if parked && c.over.Load() { // whoever ended it found no parked reader to resume
		c.socket.Resume()
	}
	return parked
}

// nextRequest returns one for the next packets, if any are whole, or one that ends the connection in their place.
func (c *conn) nextRequest() (_ session.Request, ok bool) {
	f := &c.reader.inflow
	if len(f.bytes) == 0 {
		return session.Request{}, false
	}
	if f.charged == 0 {
		f.share = c.Host().Limits.Share(c.Payer(), c)
	}
	size, err := f.run(c.packetLimit())
	if err != nil {
		return c.giveUp(err), true
	}
	if size == 0 {
		return session.Request{}, false
	}
	packets, share, err := f.take(size)
	if err != nil {
		return c.giveUp(err), true
	}
	return session.Request{Kind: kindOf(packets), Bytes: size, Share: share, Run: func(ctx context.Context) error {
		if ctx.Done() != nil { // they pass a stalled request, and could not be run a second time
			ctx = context.WithoutCancel(ctx)
		}
		c.serve(ctx, packets)
		return nil
	}}, true
}

// kindOf lets the acks of deliveries pass a SUBSCRIBE that waits, as for the back end or a rate, so that other messages keep flowing.
// Packets of several kinds keep their order, and so are not dropped with a SUBSCRIBE whose client has left.
func kindOf(packets []byte) session.Kind {
	kind := kinds[packet.TypeOf(packets[0])]
	for kind != session.Ordered && len(packets) > 0 {
		if kinds[packet.TypeOf(packets[0])] != kind {
			return session.Ordered
		}
		_, _, packets = cutPacket(packets)
	}
	return kind
}

var kinds = [packet.AUTH + 1]session.Kind{
	packet.PINGREQ: session.Ping, packet.SUBSCRIBE: session.Opening,
	packet.PUBACK: session.Verdict, packet.PUBREC: session.Verdict, packet.PUBCOMP: session.Verdict,
}

// giveUp stops the reading, and returns the request that tells the client why once the earlier ones are answered.
func (c *conn) giveUp(cause error) session.Request {
	c.reader.ended = true
	c.reader.inflow.drop()
	return session.Request{Run: func(context.Context) error {
		c.endAfterAnswers(cause)
		return nil
	}}
}

func (c *conn) read() {
	r := &c.reader
	var err error
	r.drained, err = c.receive(func(arrived []byte) {
		if c.ws != nil {
			var more bool
			arrived, more = c.ws.unframe(arrived)
			r.ended = !more
		}
		if len(arrived) > 0 {
			c.liveness.heard()
			r.inflow.add(arrived)
		}
	})
	r.ended = r.ended || err != nil
	if c.ws != nil && c.ws.pong.Load() != nil {
		c.Outbox.Prod()
	}
	if c.ws != nil && len(r.inflow.bytes) == 0 { // control frames take their turn too
		c.Host().Limits.Pace(c.Payer())
	}
}

// receive passes on what has arrived. Where a read waits, it uses a small buffer, since an idle connection then holds that.
func (c *conn) receive(take func(arrived []byte)) (drained bool, _ error) {
	var buffer []byte
	if c.socket.Polls() {
		pooled := readBuffers.Get().(*readBuffer)
		defer readBuffers.Put(pooled)
		buffer = pooled[:]
	} else {
		buffer = make([]byte, 1<<10)
	}
	n, drained, err := c.socket.Receive(buffer)
	take(buffer[:n])
	return drained, err
}

// linger drops what the client still sends, until it has closed too or the session's timer cuts it.
func (c *conn) linger() {
	for {
		drained, err := c.receive(func([]byte) {})
		switch {
		case err != nil:
			c.socket.EndReading()
			return
		case drained && c.socket.Park():
			return
		}
		c.Host().Limits.Pace(c.Payer())
	}
}
