package socket

import (
	"time"

	"github.com/tidegate/tidegate/gateway/fanout"
	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/protocol"
)

// connectTimeout is how long a connection that can do nothing without a token may wait to send one.
const connectTimeout = 10 * time.Second

var errNoToken = protocol.Errorf(protocol.Unauthorized,
	`this server allows nothing from this client without a token; send {"op":"connect","token":"…"} first`)

// startTimer sets the one timer that serves the heartbeat and every deadline. The caller holds mu.
func (c *conn) startTimer() {
	now := time.Now()
	c.alive.Store(true)
	c.due, c.connectBy = now.Add(c.hub.config.Heartbeat), now.Add(connectTimeout)
	c.timer = time.AfterFunc(time.Hour, c.tick)
	c.rearm()
}

// rearm aims the timer at whatever is due first. The caller holds mu.
func (c *conn) rearm() {
	next := c.due
	if deadline := c.callerDeadline(); !c.closing && !deadline.IsZero() && deadline.Before(next) {
		next = deadline
	}
	c.timer.Reset(time.Until(next))
}

func (c *conn) callerDeadline() time.Time {
	if c.caller.Locked() {
		return c.connectBy
	}
	if c.caller.Anonymous() {
		return time.Time{}
	}
	return c.caller.Expires.Add(clock.Offset()) // the timer goes by the machine's clock
}

// enforceDeadline closes the connection if its caller's time is up. The caller holds mu.
func (c *conn) enforceDeadline(now time.Time) {
	if err := c.caller.Expired(clock.Now()); err != nil {
		c.closeLocked(protocol.CloseTokenExpired, err)
	} else if c.caller.Locked() && !now.Before(c.connectBy) {
		c.closeLocked(protocol.CloseTokenRefused, errNoToken)
	}
}

func (c *conn) tick() {
	dead, beating := c.checkTime(time.Now())
	if dead {
		c.cut()
	}
	for _, ch := range beating {
		if s, ok := ch.source.(*fanout.Subscription); ok {
			s.Heartbeat()
		}
	}
}

// checkTime does what is due, and returns what must be done outside the lock.
func (c *conn) checkTime(now time.Time) (dead bool, beating []*channel) {
	const mostSilentBeats = 2

	c.mu.Lock()
	defer c.mu.Unlock()
	c.enforceDeadline(now)
	if now.Before(c.due) {
		c.rearm()
		return false, nil
	}

	if c.silentBeats++; c.alive.Swap(false) {
		c.silentBeats = 0
	}
	began := c.frameBegan.Load()
	if c.closing || c.silentBeats == mostSilentBeats || began != 0 && now.Sub(time.UnixMilli(began)) > c.hub.config.Limits.BodyTimeout {
		return true, nil
	}
	if len(c.answers) < mostAnswerBytes {
		c.queue(heartbeatFrames)
	}
	c.due = now.Add(c.hub.config.Heartbeat)
	c.rearm()
	return false, c.openChannels()
}
