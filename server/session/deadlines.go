package session

import (
	"time"

	"github.com/tidegate/tidegate/internal/clock"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/grant"
	"github.com/tidegate/tidegate/internal/wire"
)

// TokenTimeout is how long a client that can do nothing without a token may wait to send one.
const TokenTimeout = 10 * time.Second

// closeGrace is how long a client has to take the last frames and answer the close.
const closeGrace = 2 * time.Second

// ErrNoToken ends the session of a client that needs a token and gives none.
var ErrNoToken = fault.Errorf(fault.Unauthorized,
	`this server allows nothing from this client without a token; send {"op":"connect","token":"…"} first`)

// An instant is a reading of the monotonic clock, in a third of the room of a [time.Time].
type instant = time.Duration

var processStart = time.Now()

func instantOf(t time.Time) instant {
	return t.Sub(processStart)
}

// deadlines are all that a session's one timer serves.
type deadlines struct {
	beat    instant // of the next heartbeat or, once closing, of the cut
	token   instant // for a caller that can do nothing without one
	request instant // to see whether a request has stalled; zero if none is watched
}

// next returns the first that applies.
func (d *deadlines) next(caller *grant.Caller, closing bool) instant {
	next := d.beat
	if d.request != 0 {
		next = min(next, d.request)
	}
	switch {
	case closing:
		return next
	case caller.Locked():
		return min(next, d.token)
	case caller.Anonymous():
		return next
	default:
		return min(next, instantOf(caller.Expires.Add(clock.Offset()))) // the timer goes by the machine's clock
	}
}

// lapsed returns why the caller's time is up, or nil.
func (d *deadlines) lapsed(caller *grant.Caller, now instant) *Ending {
	if err := caller.Expired(clock.Now()); err != nil {
		return &Ending{wire.CloseTokenExpired, err}
	}
	if caller.Locked() && now >= d.token {
		return &Ending{wire.CloseTokenRefused, ErrNoToken}
	}
	return nil
}

// setTimer aims the transport's timer at whatever is due first. The caller holds mu.
func (s *Session) setTimer() {
	s.Outbox.transport.SetTimer(s.deadlines.next(s.caller, s.closing) - instantOf(time.Now()))
}

// Tick does what is due. If it reports that a request has stalled, the goroutine that
// runs that request is no longer the reader, and the transport must go on reading with another.
func (s *Session) Tick(now time.Time) (stalled bool) {
	at := instantOf(now)
	s.mu.Lock()
	stalled = s.Requests.checkStall(at)
	due := at >= s.deadlines.beat
	dead := due && (s.closing || !s.Outbox.transport.Alive(now))
	if due {
		s.deadlines.beat = at + s.host.Config.Load().Heartbeat
	}
	ending := s.deadlines.lapsed(s.caller, at)
	if ending != nil {
		s.dismiss(*ending)
	}
	if !dead {
		s.setTimer()
	}
	s.mu.Unlock()

	switch {
	case dead:
		s.NoteEnd(errSilent)
		s.Abort()
	case due:
		s.Outbox.heartbeat()
		s.Channels.heartbeat()
	}
	return stalled
}
