package socket

import (
	"bufio"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/coder/websocket"

	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/protocol"
	"github.com/tidegate/tidegate/server/admit"
)

// closeGrace is how long a peer has to take the last frames and answer the close.
const closeGrace = 2 * time.Second

var longAgo = time.Unix(0, 1)

// A conn is one WebSocket. At any time it has at most one reader and at most one
// flusher; both are roles that pass from goroutine to goroutine.
type conn struct {
	// What a delivery touches comes first, so that it takes few cache lines.
	mu         sync.Mutex // never held across I/O, nor while calling the gateway
	flushing   bool       // it is queued for a sweeper, or has a flusher
	closing    bool       // nothing more may be queued
	severed    bool       // the socket closes as soon as it has no flusher
	readerGone bool
	mixed      atomic.Bool // it has had channels of different priorities
	turns      turns       // of the channels with something to send
	answers    []byte      // frames that go out before any channel's next
	sweeper    *sweeper
	first      channel // the room for its first one

	// Flusher only.
	fd        int    // open while there is a flusher; negative if there is none
	spool     *spool // nil without TLS
	lastSweep uint64 // the sweep that last left it with nothing to send
	written   int    // since the last sign of life

	hub     *Hub
	seat    admit.Seat
	tcp     net.Conn        // beneath any TLS; closing it never waits
	control syscall.RawConn // nil unless its reader can park
	ws      *websocket.Conn

	parked     atomic.Bool  // the reader has left; whoever clears this starts the next
	alive      atomic.Bool  // a sign of life since the last heartbeat
	frameBegan atomic.Int64 // when the frame that is being read did; zero between frames

	// Reader only.
	buffered  *bufio.Reader
	early     []byte // what net/http had read past the handshake
	atRest    bool   // a control frame was the last thing that had arrived
	connected bool   // a connect frame was accepted
	patterns  int    // of all its subscriptions

	// Guarded by mu, like the first group.
	room        sync.Cond // the reader waits here while backlogged
	caller      *grant.Caller
	channels    map[int64]*channel
	publishing  int // messages and verdicts accepted and not yet answered
	timer       *time.Timer
	due         time.Time // of the next heartbeat or, once closing, of the cut
	connectBy   time.Time // for a caller that can do nothing without a token
	silentBeats uint8
	stopping    bool // close once nothing is publishing
}

func (c *conn) start() {
	// Whoever finds the connection in the census waits for this lock, and so for its timer.
	c.mu.Lock()
	ending := c.enter()
	if c.closing = ending != nil; !c.closing {
		c.startTimer()
	}
	c.mu.Unlock()

	switch {
	case ending != nil:
		// A browser can read a close code, and not the status of a refused upgrade. A new socket has room for these few bytes.
		out := protocol.Buffer{Bytes: farewell(ending.Status, ending.Cause)}
		from := c.seal(&out, 0)
		_, _ = c.tcp.Write(out.Bytes[from:])
		_, _ = c.ws.CloseNow(), c.tcp.Close()
	case !c.park():
		go c.read()
	}
}

// enter registers c, or returns why it must close.
func (c *conn) enter() *Ending {
	h := c.hub
	if err := h.door.Census.Enter(&c.seat, c, c.caller); err != nil {
		return &Ending{protocol.CloseStatus(err), err}
	}
	if c.sweeper = h.sweepers[c.seat.ID%uint64(len(h.sweepers))]; !h.add(c) {
		h.door.Census.Leave(&c.seat)
		return h.ending
	}
	return nil
}

// Dismiss implements [admit.Client].
func (c *conn) Dismiss(status uint16, cause error) {
	c.close(status, cause)
}

// Describe implements [admit.Client].
func (c *conn) Describe(into *protocol.Connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	into.Transport, into.Subscriptions = "websocket", len(c.channels)
}

func farewell(status uint16, cause error) []byte {
	failure := protocol.Fail(cause, nil, nil)
	return append(textFrame(failure), closeFrame(status, failure.Code)...)
}

// close tells the peer why the connection ends, after whatever is already on its way.
func (c *conn) close(status uint16, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeLocked(status, cause)
}

func (c *conn) closeLocked(status uint16, cause error) {
	c.queue(farewell(status, cause))
	c.beginClosing()
}

// beginClosing makes what is queued the last that is sent. The caller holds mu.
func (c *conn) beginClosing() {
	if !c.closing {
		c.closing = true
		c.due = time.Now().Add(closeGrace)
		c.timer.Reset(closeGrace)
		c.room.Broadcast()
	}
}

// stop closes as soon as every accepted publish has its answer.
func (c *conn) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopping = true
	c.stopIfAnswered()
}

func (c *conn) stopIfAnswered() {
	if c.stopping && c.publishing == 0 {
		c.closeLocked(c.hub.ending.Status, c.hub.ending.Cause)
	}
}

// cut closes the socket without a word. The reader and the flusher then fail and leave.
func (c *conn) cut() {
	c.mu.Lock()
	c.beginClosing()
	c.answers, c.severed = nil, true
	flushing := c.flushing
	c.mu.Unlock()
	if flushing { // the descriptor's number must not be reused under the flusher, which closes it as it leaves
		_ = c.tcp.SetDeadline(longAgo)
	} else {
		_ = c.tcp.Close()
	}
	c.resumeReading()
}

// finishReading ends the subscriptions, and the connection unless a close frame is still to go out.
func (c *conn) finishReading() {
	_ = c.ws.CloseNow()

	c.mu.Lock()
	orderly, channels := c.closing, c.openChannels()
	c.mu.Unlock()
	if !orderly {
		c.cut()
	}
	for _, ch := range channels {
		ch.source.Close()
	}

	c.mu.Lock()
	c.readerGone = true
	last := !c.flushing
	c.mu.Unlock()
	if last {
		c.release()
	}
}

// release is called once, by the later of the reader and the flusher to leave.
func (c *conn) release() {
	c.timer.Stop()
	_ = c.tcp.Close()
	c.hub.remove(c)
}

// openChannels returns a copy to use after mu, which the caller holds, is released.
func (c *conn) openChannels() []*channel {
	return slices.Collect(maps.Values(c.channels))
}
