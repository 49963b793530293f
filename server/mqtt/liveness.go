package mqtt

import (
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/server/mqtt/packet"
)

// A liveness judges whether a client is still there. Only the time for which the server has been listening counts against it.
type liveness struct {
	limit time.Duration // one and a half times its keep-alive; zero for none

	// Readings of uptime, which only the reader sets.
	silentSince  atomic.Int64 // zero while the reader is busy with what it has heard
	partialSince atomic.Int64 // zero unless the reader waits for the rest of a packet

	// Alive only.
	sent       int64
	stuckBeats uint8
}

var processStart = time.Now()

func uptime() int64 {
	return int64(time.Since(processStart)) + 1
}

func (l *liveness) heard()  { l.silentSince.Store(0) }
func (l *liveness) served() { l.partialSince.Store(0) }

// listen says that the reader has served all the whole packets, and whether another has begun.
func (l *liveness) listen(partial bool) {
	now := uptime()
	l.silentSince.CompareAndSwap(0, now)
	if partial {
		l.partialSince.CompareAndSwap(0, now)
	}
}

// left returns how much longer the client may be silent.
func (l *liveness) left() time.Duration {
	since := l.silentSince.Load()
	if since == 0 {
		return l.limit
	}
	return l.limit - time.Duration(uptime()-since)
}

// SetTimer also serves the keep-alive.
func (c *conn) SetTimer(after time.Duration) {
	const lookAgain = 20 * time.Millisecond
	if c.liveness.limit != 0 && !c.over.Load() {
		after = min(after, max(c.liveness.left(), lookAgain))
	}
	c.timer.Reset(after)
}

func (c *conn) tick() {
	l := &c.liveness
	if since := l.silentSince.Load(); since != 0 && c.Requests.Stalled() { // it may be waiting for the server
		l.silentSince.CompareAndSwap(since, uptime())
	}
	if l.limit != 0 && l.left() <= 0 && !c.socket.Reading() && l.left() <= 0 { // again, as the reader may just have finished
		c.end(brokenf(packet.KeepAliveTimeout, "nothing has arrived for %v, one and a half times the keep-alive; send PINGREQ sooner", l.limit))
	}
	if c.Tick(time.Now()) {
		c.ReadLoop()
	}
}

// Alive gives up on a client that is too slow with one packet, or that for two
// heartbeats has taken none of the replies which keep the server from reading.
func (c *conn) Alive(time.Time) bool {
	const maxStuckBeats = 2
	l, sent := &c.liveness, c.socket.Sent()
	l.stuckBeats++
	if sent != l.sent || !c.Outbox.Congested() {
		l.sent, l.stuckBeats = sent, 0
	}
	began := l.partialSince.Load()
	return l.stuckBeats < maxStuckBeats && (began == 0 || time.Duration(uptime()-began) <= c.Host().Config.Load().Limits.BodyTimeout)
}
